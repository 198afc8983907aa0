"""The names and titles of the generated community."""

from typing import NamedTuple


class Topic(NamedTuple):
    subjects: tuple[str, ...]
    headlines: tuple[str, ...]  # each takes a subject


def _split(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(","))


NAMES = _split(
    """ana, aiko, amara, arjun, bea, ben, bilal, bruno, camila, carlos, chen, chloe, dana, dara, diego,
    dmitri, elena, eli, emeka, esme, farah, felix, finn, freya, gabe, gita, goran, grace, hana, hassan,
    hiro, hugo, idris, imani, ines, ivan, jamal, jin, jonas, june, kai, karim, keiko, kofi, lars, leila,
    lena, luca, malik, mateo, maya, mei, nadia, nico, nina, noor, olga, omar, oona, oscar, pablo, petra,
    pia, priya, quinn, rafa, ravi, rosa, ruth, sami, sana, sofia, sven, tara, theo, tomas, uma, uri, vera,
    victor, wanda, wei, ximena, yara, yusuf, yuki, zain, zara, zeke, zoe"""
)

TOPICS = {
    "baking": Topic(
        _split("sourdough, rye bread, focaccia, brioche, bagels, croissants, shortbread, pizza dough"),
        _split("Baking {} overnight, My first try at {}, The best flour for {}, No-mixer {}, Foolproof {}"),
    ),
    "cycling": Topic(
        _split("gravel, touring, folding, cargo, commuter, mountain, tandem, steel"),
        _split(
            """Tyres for a {} bike, A year on my {} bike, Buying a used {} bike, Gearing a {} bike,
            Winter on a {} bike"""
        ),
    ),
    "garden": Topic(
        _split("tomatoes, chillies, dahlias, figs, roses, beans, herbs, blueberries"),
        _split(
            """Growing {} in pots, When to feed {}, Saving {} from frost, The right soil for {},
            Keeping pests off {}"""
        ),
    ),
    "stars": Topic(
        _split("Saturn, Jupiter, Mars, Andromeda, Orion, the Moon, the Pleiades, a comet"),
        _split(
            """Photographing {}, Finding {} from town, Binoculars on {}, Sketching {} at dusk,
            A clear night with {}"""
        ),
    ),
    "jazz": Topic(
        _split("bebop, swing, bossa nova, hard bop, ragtime, fusion, cool jazz, big band"),
        _split(
            """Ten {} records to own, Piano chords for {}, A short history of {}, Drumming in {},
            Where to hear {} live"""
        ),
    ),
    "climbing": Topic(
        _split("slabs, cracks, overhangs, boulders, granite, sandstone, sea cliffs, long routes"),
        _split("""Footwork on {}, Shoes for {}, Training for {}, Falling safely on {}, A weekend on {}"""),
    ),
}
