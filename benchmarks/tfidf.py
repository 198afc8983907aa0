"""A plain baseline for `affinet.evaluate`: the TF-IDF cosine between an item and a user's history."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize


class TfIdf:
    """A history is the sum of the vectors of the items that a user chose or wrote, and of their comments."""

    def fit(self, interactions, items):
        items, events = items.to_pandas().drop_duplicates("item_id"), interactions.to_pandas()
        texts = items.text.fillna("")
        if "tags" in items:
            texts += items.tags.map(lambda tags: "" if tags is None else " " + " ".join(tags))
        words = TfidfVectorizer(sublinear_tf=True, stop_words="english")
        self.items, self.vectors = pd.Index(items.item_id), words.fit_transform(texts)
        written = items[["author_id", "item_id"]].dropna().rename(columns={"author_id": "user_id"})
        pairs = pd.concat([events[["user_id", "item_id"]], written]).drop_duplicates()
        pairs = pairs[pairs.item_id.isin(self.items)]
        self.users = pd.Index(pd.concat([events.user_id, written.user_id]).unique())
        self.tastes = self._sums(pairs.user_id, self.items.get_indexer(pairs.item_id), self.vectors)
        if "text" in events:
            comments = words.transform(events.text.fillna(""))
            self.tastes += self._sums(events.user_id, np.arange(len(events)), comments)
        self.tastes = normalize(self.tastes)

    def recommend(self, user_id, n, candidates):
        taste = self.tastes[self.users.get_loc(user_id)].toarray()[0]
        scores = self.vectors[self.items.get_indexer(candidates)] @ taste
        return [candidates[i] for i in np.argsort(-scores, kind="stable")[:n]]

    def _sums(self, users, rows, vectors):
        shape = len(self.users), vectors.shape[0]
        return csr_matrix((np.ones(len(rows)), (self.users.get_indexer(users), rows)), shape) @ vectors
