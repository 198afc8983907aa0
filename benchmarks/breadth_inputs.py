"""What `breadth.py` works on: a generated community, as files and as rows."""

import json

import pandas as pd
from generate import generate

SINGLES, BATCH, QUESTIONS, DELETIONS = 50, 1000, 50, 3
USERS = 1 / 40  # for each interaction


class Community:
    """A history of `size` interactions, the events that come after it, and whom to ask about."""

    def __init__(self, folder, size, seed):
        self.folder, self.size = folder, size
        made = generate(folder / "whole", size + SINGLES + BATCH, seed, USERS)
        whole = {name: pd.read_parquet(path) for name, path in made.items()}
        events, later = whole["interactions"][:size], whole["interactions"][size:]
        history = {name: rows[rows.timestamp <= events.timestamp.max()] for name, rows in whole.items()}
        history["interactions"] = events
        self.tables = {name: folder / f"{name}.parquet" for name in history}
        for name, rows in history.items():
            rows.to_parquet(self.tables[name], index=False)

        rows = later.assign(timestamp=later.timestamp.map(pd.Timestamp.isoformat)).to_dict("records")
        self.singles, self.batch = [[row] for row in rows[:SINGLES]], rows[SINGLES:]
        asked = events.sample(QUESTIONS, replace=True, random_state=seed)  # in proportion to activity
        self.users, self.items = asked.user_id.tolist(), asked.item_id.tolist()
        self.everybody = sorted({*events.user_id, *history["follows"].user_id})
        self.leavers = events.user_id.drop_duplicates().sample(DELETIONS, random_state=seed).tolist()
        self.dump = as_reddit(folder / "dump", events, whole["items"].set_index("item_id"))

    def file_of(self, name, rows):
        path = self.folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path


def as_reddit(folder, events, items):
    """Pushshift's files: a submission for each item, and a comment for each interaction."""
    posts = items.loc[events.item_id.unique()].reset_index()
    submissions = {"id": posts.item_id, "author": posts.author_id, "title": posts.text}
    comments = {"id": events.index.astype(str), "author": events.user_id, "link_id": "t3_" + events.item_id}
    comments["body"] = events.item_id.map(items.text)
    folder.mkdir()
    for name, fields, rows in (("RS", submissions, posts), ("RC", comments, events)):
        fields |= {"subreddit": "generated", "created_utc": rows.timestamp.dt.as_unit("s").astype("int64")}
        pd.DataFrame(fields).to_json(folder / f"{name}_2011-01", orient="records", lines=True)
    return folder
