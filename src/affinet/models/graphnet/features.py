"""The network's inputs (section 2.1): what a node's texts say, and its counts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, layer_norm, pad
from torch.nn.utils.rnn import pack_padded_sequence

from affinet.base.arrays import NONE
from affinet.models.graphnet.bags import Bags, sums
from affinet.models.graphnet.lists import AUTHORED, DOCUMENT, NODE, Lists, Reach
from affinet.models.graphnet.settings import COUNTS, GraphNet

_LENGTH = 3.0  # of a text's vector, so that an untrained score is nine times a cosine


class Features(nn.Module):
    """An item is its text and counts. A user is their items' text, their counts and their own text."""

    def __init__(self, settings: GraphNet) -> None:
        super().__init__()
        self._history, self._counted, width = settings.history, settings.counts, settings.text_width
        self._chosen = settings.chosen
        self.lstm = nn.LSTM(width, width, batch_first=True) if settings.text == "lstm" else None

    def forward(
        self, words: Tensor, documents: Bags, lists: Lists, users: Tensor, items: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each distinct item's text is read once. Item `i` is document `2 * i`."""
        of_users, of_items = lists.reach(users), lists.reach(items)
        chosen, written = self._histories(lists, of_users)
        posts, places = torch.cat([items, chosen.pool]).unique(return_inverse=True)
        everybody = torch.arange(len(users), device=users.device)
        writers = everybody.repeat_interleave(written.sizes) + len(posts)
        owners = torch.cat([torch.arange(len(posts), device=users.device), writers])
        read = documents.take(torch.cat([2 * posts, written.pool]))
        found = scaled(self._read(words, read, owners, len(posts) + len(users)))
        texts, own = found.split([len(posts), len(users)])
        tastes = scaled(sums(texts, chosen._replace(pool=places[len(items) :]), everybody, len(users), False))
        item_counts = self._counts(lists, of_items, documents.sizes[2 * items])
        return (
            torch.cat(
                [tastes if self._chosen else own, self._counts(lists, of_users, written.sizes), own], 1
            ),
            torch.cat([texts.index_select(0, places[: len(items)]), item_counts], 1),
        )

    def _histories(self, lists: Lists, reach: Reach) -> tuple[Bags, Bags]:
        """Users' items, and the documents that they wrote. A long history is sampled evenly."""
        taken = reach.size.clamp(max=self._history)
        starts, owners = taken.cumsum(0) - taken, torch.repeat_interleave(taken)
        spread = Reach(*(part.index_select(0, owners) for part in reach))
        steps = torch.arange(len(owners), device=owners.device) - starts.index_select(0, owners)
        places = (steps + 0.5) * (reach.size / taken).index_select(0, owners)
        entries = lists.entries(spread, places.long()[:, None])[:, 0]
        said = entries[:, DOCUMENT] != NONE
        sizes = torch.bincount(owners[said], minlength=len(taken))
        written = Bags(sizes.cumsum(0) - sizes, sizes, entries[said, DOCUMENT])
        return Bags(starts, taken, entries[:, NODE]), written

    def _counts(self, lists: Lists, reach: Reach, amount_of_text: Tensor) -> Tensor:
        """Interactions, authorships and text, each on two scales, and a constant."""
        authored = lists.entries(reach, reach.size[:, None] - 1)[:, 0, AUTHORED] * (reach.size > 0)
        counts = torch.stack([reach.size - authored, authored, amount_of_text], 1).float() * self._counted
        known = torch.cat([counts.log1p() / 2, 1 / (1 + counts)], 1)
        return pad(known, (0, COUNTS - known.shape[1]), value=0.5)

    def _read(self, words: Tensor, documents: Bags, owners: Tensor, count: int) -> Tensor:
        """For each owner, the sum of its word vectors, or of the LSTM's last states."""
        if self.lstm is None or not len(full := documents.sizes.nonzero()[:, 0]):
            return sums(words, documents, owners, count, sparse=True)
        starts, sizes, pool = documents.take(full)
        slots = starts[:, None] + torch.arange(int(sizes.max()), device=starts.device)
        packed = pack_padded_sequence(slots, sizes.cpu(), batch_first=True, enforce_sorted=False)
        used, places = pool[packed.data].long().unique(return_inverse=True)
        vectors = embedding(used, words, sparse=True).index_select(0, places)
        _, (last, _) = self.lstm(packed._replace(data=vectors))
        return words.new_zeros(count, words.shape[1]).index_add(0, owners[full], last[0])


def scaled(vectors: Tensor) -> Tensor:
    """Centred and brought to one length, which makes a sum and a mean the same. Zeros stay."""
    width = vectors.shape[1]
    return layer_norm(vectors, [width], vectors.new_full([width], _LENGTH / width**0.5), eps=1e-8)
