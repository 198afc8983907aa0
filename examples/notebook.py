# %% [markdown]
# # affinet with pandas
#
# Each `# %%` is a cell: VS Code, PyCharm and Spyder run them as they are, and Jupyter does with Jupytext.
# Install pandas, and first put a forum's tables where this runs:
#
#     affinet import stackexchange DUMP --out tables

# %%
import pandas as pd

import affinet

events = pd.read_parquet("tables/interactions.parquet").sort_values("timestamp")
posts = pd.read_parquet("tables/items.parquet")
titles = posts.set_index("item_id")["text"].str.partition("\n")[0]
events.head()

# %% Fit, and keep the last twentieth of the history for later.
cut = events["timestamp"].quantile(0.95)
rec = affinet.Recommender().fit(
    interactions=events[events["timestamp"] <= cut], items=posts[posts["timestamp"] <= cut]
)
pd.Series(rec.info())


# %% One user's feed.
def as_frame(results):
    rows = [(one.id, one.score, "; ".join(map(str, one.reasons))) for one in results]
    return pd.DataFrame(rows, columns=["id", "score", "why"])


user = events["user_id"].value_counts().index[0]
before = as_frame(rec.recommend(user, n=5)).join(titles.rename("title"), on="id")
before

# %% People to follow. A forum has no follows, so these come from its interactions.
people = as_frame(rec.recommend_users(user, n=5))
people

# %% Everybody's feed at once.
feeds = rec.recommend_many(n=3).to_pandas()
feeds.head(6)

# %% The rest of the history arrives, and the feed moves on.
rec.update(interactions=events[events["timestamp"] > cut], items=posts[posts["timestamp"] > cut])
after = as_frame(rec.recommend(user, n=5)).join(titles.rename("title"), on="id")
after

# %% Does the default model beat a list of what is trending, on this forum?
report = affinet.evaluate(interactions=events, items=posts)
report

# %% The same figures as a frame.
scores = pd.DataFrame({model: report[model] for model in report.models}).T
scores
