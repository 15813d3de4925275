"""Keep apart the sites that only share a name, such as `parkA/site1` and `parkB/site1`.

Rows come from sources: a recorder on a card, or a site's folder in one data folder. Sources that share
rows are copies of one. The others are one site only if they have the same folder, or are cards, and never
recorded at the same time.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

from eso_edge.console import some_of
from eso_edge.names import folded
from eso_edge.store.archive.places import ArchivePlace
from eso_edge.store.records import Cause, Place
from eso_edge.store.views import DataFolder

Item = TypeVar("Item", bound=Hashable)
_PlaceKey = tuple[int, str | None]
"""A place's number, and on a card its recorder's name."""

# Start times are cut to the second, so files that only follow one another may seem to overlap by less.
_MIN_OVERLAP_S = 2
_AT_THE_SAME_TIME = f"""
    SELECT DISTINCT recorder, place, last_place FROM (
        SELECT
            recorder, place, start, lag(place) OVER earlier AS last_place, lag(end) OVER earlier AS last_end
        FROM ({{}}) WINDOW earlier AS (PARTITION BY source ORDER BY start))
    WHERE place != last_place AND last_end > start + {_MIN_OVERLAP_S}"""
_CARD_SPANS = f"""
    SELECT recorder, place, recorder AS source, start_utc AS start, start_utc + duration_s AS end
    FROM card_effort WHERE cause = '{Cause.LISTENING.value}'"""
# Undated files of one folder count as simultaneous if they have one name.
_RECORDING_SPANS = """
    SELECT
        NULL AS recorder, place,
        folder_of(place) || CASE WHEN timestamp IS NULL THEN name ELSE '' END AS source,
        coalesce(timestamp, 0) AS start, coalesce(timestamp, 0) + 1.0 * frames / rate_hz AS end
    FROM recordings"""


class SiteSource(NamedTuple):
    """Where some of a site's rows come from."""

    site: str
    site_folder: str
    """Empty for a site that is named after its recorder."""
    data_folder: PurePath


def card_place(copies: Sequence[DataFolder], recorder: str, site: str) -> Place:
    latest_first = sorted(copies, key=lambda folder: -folder.spans_written)
    return Place(
        data_folder=latest_first[0].path,
        recorder=recorder,
        site=site,
        timezone_name=latest_first[0].timezone_name,
        data_folders=tuple(folder.path for folder in latest_first),
    )


def name_sites(
    archive_places: Mapping[int, ArchivePlace],
    folders: Mapping[int, DataFolder],
    merges: Sequence[sqlite3.Connection],
) -> tuple[dict[_PlaceKey, Place], list[str]]:
    """The places of all archives and of the cards in these `merges`, and sentences on those of one name."""
    card_keys, copies, simultaneous = _relations(archive_places, merges)
    sources: dict[_PlaceKey, SiteSource] = {
        (number, None): SiteSource(each.place.site, each.site_folder, each.place.data_folder.absolute())
        for number, each in archive_places.items()
    }
    for number, recorder in card_keys:
        sources[number, recorder] = SiteSource(recorder, "", folders[number].path.absolute())
    names = distinct_site_names(
        sources.values(),
        [(sources[one], sources[other]) for one, other in copies],
        [(sources[one], sources[other]) for one, other in simultaneous],
    )
    places: dict[_PlaceKey, Place] = {
        (number, None): each.place._replace(site=names[sources[number, None]])
        for number, each in archive_places.items()
    }
    cards_per_site: Counter[str] = Counter()
    for card in linked_groups(card_keys, [pair for pair in copies if pair[0][1] is not None]):
        place = card_place(
            [folders[number] for number, _recorder in card], card[0][1], names[sources[card[0]]]
        )
        places |= dict.fromkeys(card, place)
        cards_per_site[place.site] += 1
    notices = [
        f"several cards have the recorder name {site!r}, and count as one site since they never listened at "
        "the same time; a sites table can tell them apart by `folder`"
        for site, cards in cards_per_site.items()
        if cards > 1
    ]
    if renamed := sorted({name for source, name in names.items() if name != source.site}):
        notices.append(
            f"sites that only share a name are kept apart, as {some_of(renamed)}, "
            "unless a sites table names them by `folder`"
        )
    return places, notices


def _relations(
    archive_places: Mapping[int, ArchivePlace], merges: Sequence[sqlite3.Connection]
) -> tuple[list[tuple[int, str]], list[Any], list[Any]]:
    """The merged cards, the pairs of places that share rows, and the pairs that recorded at the same time."""

    @cache
    def folder_of(number: int) -> str:
        each = archive_places[number]
        return ascii((each.site_folder, each.place.subfolder, each.place.recorder))

    card_keys: list[tuple[int, str]] = []
    copies: list[Any] = []
    simultaneous: list[Any] = []
    for connection in merges:
        card_keys += connection.execute("""
            SELECT place, recorder FROM card_effort UNION SELECT place, recorder FROM card_bouts
            UNION SELECT place, recorder FROM shared_cards""")
        query = "SELECT * FROM shared_cards UNION ALL SELECT NULL, * FROM shared_places"
        copies += connection.execute(query)
        simultaneous += connection.execute(_AT_THE_SAME_TIME.format(_CARD_SPANS))
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'recordings'").fetchone():
            connection.create_function("folder_of", 1, folder_of)
            simultaneous += connection.execute(_AT_THE_SAME_TIME.format(_RECORDING_SPANS))

    def pairs(rows: list[Any]) -> list[Any]:
        return [((one, recorder), (other, recorder)) for recorder, one, other in rows]

    return card_keys, pairs(copies), pairs(simultaneous)


def distinct_site_names(
    sources: Iterable[SiteSource],
    copies: Iterable[tuple[SiteSource, SiteSource]],
    simultaneous: Iterable[tuple[SiteSource, SiteSource]],
) -> dict[SiteSource, str]:
    """The name of each source's site. One that is not alone gets the folder that tells it from the others.

    >>> north = SiteSource("site1", "/parks/north/site1", PurePath("data"))
    >>> south = SiteSource("site1", "/parks/south/site1", PurePath("data"))
    >>> list(distinct_site_names([north, south], copies=[], simultaneous=[]).values())
    ['site1 (north)', 'site1 (south)']
    """
    sources = sorted(set(sources))
    links = [pair for pair in copies if folded(pair[0].site) == folded(pair[1].site)]
    first_copy = {source: group[0] for group in linked_groups(sources, links) for source in group}
    contested = {_folder_key(one) for one, other in simultaneous if first_copy[one] != first_copy[other]}
    first_with_folder: dict[tuple[str, str], SiteSource] = {}
    for source in sources:
        if _folder_key(source) not in contested:
            links.append((first_with_folder.setdefault(_folder_key(source), source), source))
    namesakes = defaultdict(list)
    for group in linked_groups(sources, links):
        namesakes[folded(group[0].site)].append(group)
    names = {}
    for groups in namesakes.values():
        for group, mark in zip(groups, _distinguishing_marks([group[0] for group in groups]), strict=True):
            for source in group:
                names[source] = f"{source.site} ({mark})" if mark else source.site
    return names


def linked_groups(items: Sequence[Item], links: Iterable[tuple[Item, Item]]) -> list[list[Item]]:
    """The items in groups, such that both ends of each link are in one group. Their order is kept.

    >>> linked_groups("abcd", [("a", "c"), ("d", "c")])
    [['a', 'c', 'd'], ['b']]
    """
    group_of = {item: {item} for item in items}
    for one, other in links:
        smaller, larger = sorted([group_of[one], group_of[other]], key=len)
        if smaller is not larger:
            larger.update(smaller)
            group_of.update(dict.fromkeys(smaller, larger))
    groups = defaultdict(list)
    for item in items:
        groups[id(group_of[item])].append(item)
    return list(groups.values())


def _folder_key(source: SiteSource) -> tuple[str, str]:
    return folded(source.site), source.site_folder


def _distinguishing_marks(sources: Sequence[SiteSource]) -> list[str]:
    """For each, the fewest names of folders that no other has in that place."""
    paths: Mapping[SiteSource, Sequence[str]] = {source: source.site_folder.split("/") for source in sources}
    if len({source.site_folder for source in sources}) < len(sources):
        paths = {source: [*paths[source], *source.data_folder.parts] for source in sources}
    backwards = [list(reversed(path)) for path in paths.values()]
    depths = range(max(map(len, backwards)) + 1)
    columns = [[path[depth] if depth < len(path) else "" for path in backwards] for depth in depths]
    marks: list[tuple[str, ...]] = [()] * len(sources)
    for column in columns:
        longer_marks = [(name, *mark) for name, mark in zip(column, marks, strict=True)]
        if len(set(longer_marks)) > len(set(marks)):
            marks = longer_marks
    return ["/".join(filter(None, mark)) for mark in marks]
