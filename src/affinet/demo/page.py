"""Shows a story in the terminal."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from affinet.demo.community import WEEKS
from affinet.demo.story import Answers, Story
from affinet.demo.words import NAMES, TOPICS
from affinet.results import Recommendation

_POSTS, _PEOPLE = 8, 3  # shown
_WIDEST = 100


def show(story: Story, folder: Path | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    likes, follows, posts = map(len, story.community)
    console.print("A generated community: none of these people or posts is real", style="bold")
    console.print(
        f"{len(NAMES)} people, {posts} posts on {len(TOPICS)} topics, {follows:,} follows and "
        f"{likes:,} likes over {WEEKS} weeks.\nModel: {story.model}."
    )
    _heading(console, f"1. What {story.person} sees")
    interests = ", ".join(f"{topic} {count}" for topic, count in story.interests.most_common())
    console.print(f"Her likes so far: {interests}.")
    _answers(console, story, story.before, story.before)
    _news(console, story)
    _heading(console, f"3. What {story.person} sees now (+ marks a newcomer to the list)")
    _answers(console, story, story.after, story.before)
    _changes(console, story)
    _next_steps(console, story, folder)


def _heading(console: Console, text: str) -> None:
    console.print(f"\n{text}", style="bold cyan")


def _answers(console: Console, story: Story, answers: Answers, earlier: Answers) -> None:
    feed, shown = _table("post", "title"), {one.id for one in earlier.feed[:_POSTS]}
    for one in answers.feed[:_POSTS]:
        _add(feed, one, one.id not in shown, story.posts[one.id]["text"])
    people, shown = _table("to follow", "posts on"), {one.id for one in earlier.people[:_PEOPLE]}
    for one in answers.people[:_PEOPLE]:
        topics = {post["tags"][0] for post in story.posts.values() if post["author_id"] == one.id}
        _add(people, one, one.id not in shown, ", ".join(sorted(topics)) or "nothing yet")
    for table in (feed, people):
        console.line()
        console.print(table)


def _table(name: str, about: str) -> Table:
    columns = Column("", width=1), Column(name, min_width=11), Column(about), Column("why", style="dim")
    return Table(*columns, box=None, padding=(0, 1, 0, 0), pad_edge=False)


def _add(table: Table, one: Recommendation, newcomer: bool, about: str) -> None:
    why = one.reasons[0].text if one.reasons else ""
    table.add_row("+" if newcomer else "", one.id, about, why, style="green" if newcomer else None)


def _news(console: Console, story: Story) -> None:
    likes, (follow,), (post,) = story.news
    example = story.posts[likes[0]["item_id"]]["text"]
    _heading(console, "2. A few things happen")
    console.print(f'  {story.person} likes {len(likes)} {story.topic} posts, such as "{example}".')
    console.print(f"  {story.person} follows {follow['target_id']}.")
    console.print(f'  {post["author_id"]} posts "{post["text"]}" ({post["item_id"]}).')
    console.print(f"One update takes them in, in {story.update_seconds * 1000:,.0f} ms.")


def _changes(console: Console, story: Story) -> None:
    def on_topic(answers: Answers) -> int:
        return sum(story.posts[one.id]["tags"][0] == story.topic for one in answers.feed[:_POSTS])

    ids, new = [one.id for one in story.after.feed], story.news.items[0]["item_id"]
    console.print(
        f"\nPosts on {story.topic} in her top {_POSTS}: "
        f"{on_topic(story.before)} before, {on_topic(story.after)} now.\n"
        f"The new post, which nobody has liked yet, is number {ids.index(new) + 1} of {len(ids)}."
    )


def _next_steps(console: Console, story: Story, folder: Path | None) -> None:
    _heading(console, "Try next")
    name = shlex.quote(str(folder or "community"))
    similar = f"affinet similar {name} {story.news.items[0]['item_id']}"
    steps = [
        similar if folder else f"affinet demo --save {name}",
        f"affinet recommend {name} {story.person}",
        "affinet demo --serve    # the same community, live in a dashboard",
        "affinet fit mine --interactions likes.csv    # your own user_id,item_id rows",
    ]
    for step in steps:
        console.print(f"  {step}", soft_wrap=True)
