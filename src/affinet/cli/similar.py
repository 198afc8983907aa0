"""`affinet similar`."""

from typing import Annotated

from typer import Argument, Context

from affinet.base.errors import InputError
from affinet.cli import options
from affinet.cli.messages import note


def similar(
    context: Context,
    source: options.Source,
    id_: Annotated[str, Argument(metavar="ID", help="An item_id, or with --users a user_id.")],
    users: options.Users = False,
    n: options.Count = 10,
    audiences: options.Audiences = None,
    form: options.ListAs = options.ListFormat.TABLE,
) -> None:
    """List the items closest to an item, or people to a person."""
    if users:
        options.refuse_with(context, "--users", audience=audiences)

    from affinet.cli.output import show_list
    from affinet.recommender import Recommender

    recommender = Recommender.load(source)
    if not recommender.knows(id_, "users" if users else "items"):
        problem = f'{source} has no {"user" if users else "item"} "{id_}"'
        if recommender.knows(id_, "items" if users else "users"):
            problem += ": that is an item, so drop --users" if users else ": that is a user, so add --users"
        raise InputError(problem)
    if users:
        found = recommender.similar_users(id_, n)
    else:
        found = recommender.similar_items(id_, n, audiences=audiences or ())
    if not found:
        unseen = "hidden" if users else "hidden or needs --audience"
        note(f'Nothing is close to "{id_}": it has no eligible neighbours, or is {unseen}.')
    show_list(recommender, found, users, form)
