import math
from collections import Counter

import numpy as np
import pytest
from small_graphs import Net

from affinet.models.embedding.words import words


def texts(**by_item):
    return [{"item_id": item, "text": text} for item, text in by_item.items()]


def test_neighbours_are_the_best_by_tf_idf_cosine():
    rng = np.random.default_rng(0)
    counts = {f"I{i}": Counter(f"w{w}" for w in rng.integers(25, size=rng.integers(1, 9))) for i in range(15)}
    net = Net(neighbours=4, items=texts(**{item: " ".join(own.elements()) for item, own in counts.items()}))
    frequency = Counter(word for own in counts.values() for word in own)
    vectors = {
        item: {word: (1 + math.log(n)) * math.log(1 + 15 / frequency[word]) for word, n in own.items()}
        for item, own in counts.items()
    }

    def cosine(one, other):
        product = sum(weight * other.get(word, 0) for word, weight in one.items())
        return product / math.hypot(*one.values()) / math.hypot(*other.values())

    for item, own in vectors.items():
        cosines = {other: cosine(own, vectors[other]) for other in vectors if other != item}
        found = net.similar(item)
        assert found == pytest.approx({other: cosines[other] for other in found}, abs=1e-5)
        assert list(found.values()) == pytest.approx(
            sorted(filter(None, cosines.values()))[::-1][:4], abs=1e-5
        )


def test_a_hashtag_is_a_tag_and_an_entity_is_not_a_word():
    rows = [
        {"item_id": "A", "tags": "Jazz"},
        {"item_id": "B", "text": "#jazz"},
        {"item_id": "C", "text": "oslo"},
    ]
    net = Net(items=rows + [{"item_id": item, "entities": ["Oslo"]} for item in "DE"])
    assert [set(net.similar(item)) for item in "ACD"] == [{"B"}, set(), {"E"}]


def test_common_words_link_nothing_but_a_common_tag_links_a_few():
    plain = Net(items=texts(**{f"I{i}": f"the w{i}" for i in range(500)}))
    tagged = Net(items=[{"item_id": f"I{i}", "tags": "news"} for i in range(500)])
    assert (len(plain.similar("I250")), len(tagged.similar("I250"))) == (0, 10)


def test_a_new_item_links_both_ways_and_an_edit_moves_it():
    net = Net(items=texts(A="alpine lakes", B="desert dunes"))
    net.add(items=texts(C="alpine huts"))
    assert (set(net.similar("A")), set(net.similar("C"))) == ({"C"}, {"A"})
    net.add(items=texts(C="desert huts"))
    assert set(net.similar("C")) == {"B"}


def test_words_in_any_script():
    assert words("Café STRASSE, Привет #Tag हिन्दी") == ["café", "strasse", "привет", "#tag", "हिन्दी"]
    assert words("iPhone東京旅行") == ["iphone", "東京", "京旅", "旅行"]
