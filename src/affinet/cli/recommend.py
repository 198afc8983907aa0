"""`affinet recommend`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from affinet.cli import options
from affinet.cli.messages import note

if TYPE_CHECKING:
    from affinet.recommender import Recommender

Many = list[str] | None
User = Annotated[str | None, Argument(metavar="[USER]", help="A user_id. Without it, a visitor.")]
At = Annotated[str | None, Option(metavar="TIME", help="ISO 8601 or an epoch. By default, the newest event.")]
Exclude = Annotated[Many, Option(metavar="ID", help="Leave this out. Repeatable.")]
Candidates = Annotated[Many, Option("--candidate", metavar="ID", help="Rank only these. Repeatable.")]
Tags = Annotated[Many, Option("--tag", metavar="TAG", help="Only items with any of these. Repeatable.")]
Repeats = Annotated[bool, Option("--repeats", help="Admit items that the user has seen.")]
Recent = Annotated[Many, Option(metavar="ID", help="An item seen just now, oldest first. Repeatable.")]


def recommend(
    context: Context,
    source: options.Source,
    user: User = None,
    users: options.Users = False,
    n: options.Count = 10,
    form: options.ListAs = options.ListFormat.TABLE,
    at: At = None,
    exclude: Exclude = None,
    candidates: Candidates = None,
    tags: Tags = None,
    audiences: options.Audiences = None,
    repeats: Repeats = False,
    recent: Recent = None,
) -> None:
    """List items for a user to see, or people to follow."""
    if users:
        options.refuse_with(context, "--users", tag=tags, audience=audiences, repeats=repeats, recent=recent)

    from affinet.cli.output import show_list
    from affinet.recommender import Recommender

    recommender = Recommender.load(source)
    asked: dict[str, Any] = {"at": at, "exclude": exclude or (), "candidates": candidates or None}
    if not users:
        asked |= {"tags": tags, "audiences": audiences or (), "repeats": repeats, "recent": recent or ()}
    found = (recommender.recommend_users if users else recommender.recommend)(user, n, **asked)
    _note_strangers(recommender, user, recent or [])
    if not found:
        note("Nothing is eligible.")
    show_list(recommender, found, users, form)


def _note_strangers(recommender: "Recommender", user: str | None, recent: list[str]) -> None:
    unknown = [item for item in recent if not recommender.knows(item, "items")]
    for item in unknown:
        note(f'There is no item "{item}", so it is ignored.')
    basis = "what is trending" if len(unknown) == len(recent) else "from the recent items alone"
    if user is not None and not recommender.knows(user):
        note(f'There is no user "{user}", so this is {basis}.')
    elif user is None and len(unknown) == len(recent):
        note(f"This is {basis}.")
