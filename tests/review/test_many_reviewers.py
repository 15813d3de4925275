"""Tabs of two servers judge the same few bouts, while the servers are killed and started again."""

import csv
import json
import random
import threading
from collections import defaultdict
from contextlib import ExitStack
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from tests.review.studies import reviewing, verdicts_in
from tests.store.folders import bout, write_folder

BOUT_IDS = [f"b{number}" for number in range(12)]


def judge_at_random(urls, tab, outcomes, enough, is_over):
    """Each note names its own verdict and the one that its tab had on screen."""
    choose = random.Random(tab).choice
    on_screen = defaultdict(lambda: {"version": "", "note": "nothing"})
    attempt = 0
    while not is_over.is_set():
        attempt += 1
        bout_id = choose(BOUT_IDS)
        shown = on_screen[bout_id]
        note = f"{tab}.{attempt} over {shown['note'].split()[0]}"
        body = {
            "id": bout_id,
            "verdict": choose(["yes", "no", "unsure"]),
            "seen": shown["version"],
            "note": note,
        }
        address = f"{urls[tab % 2]}api/verdicts"
        request = Request(address, json.dumps(body).encode(), {"Content-Type": "application/json"})
        try:
            try:
                reply = build_opener(ProxyHandler({})).open(request)
            except HTTPError as refusal:
                reply = refusal
            with reply:
                text = reply.read()
        except (OSError, HTTPException):
            is_over.wait(0.05)
            continue
        outcomes[reply.status].append(note)
        on_screen[bout_id] = json.loads(text)
        enough.release()


def review_through_kills(folder, kills, seed=0):
    """Check the file that results, and give the numbers of verdicts that were saved and refused."""
    card = write_folder(folder / "card", *map(bout, BOUT_IDS))
    dice = random.Random(seed)
    outcomes = defaultdict(list)
    enough = threading.Semaphore(0)
    is_over = threading.Event()
    with ExitStack() as stack:
        urls, servers = map(list, zip(*(stack.enter_context(reviewing(card)) for _ in range(2)), strict=True))
        tabs = [
            threading.Thread(target=judge_at_random, args=[urls, tab, outcomes, enough, is_over])
            for tab in range(4)
        ]
        for tab in tabs:
            tab.start()
            stack.callback(tab.join)
        stack.callback(is_over.set)
        for _ in range(kills):
            victim = dice.randrange(2)
            while enough.acquire(blocking=False):
                pass
            for _ in range(dice.randrange(20, 60)):
                assert enough.acquire(timeout=60)
            servers[victim].kill()
            urls[victim], servers[victim] = stack.enter_context(reviewing(card))

    with (card / "verdicts.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    notes = {row["note"] for row in rows}
    assert set(outcomes) == {200, 409}
    assert set(outcomes[200]) <= notes
    assert not set(outcomes[409]) & notes
    standing = dict.fromkeys(BOUT_IDS, "nothing")
    for row in rows:
        own, seen = row["note"].split(" over ")
        assert seen == standing[row["id"]]
        standing[row["id"]] = own
    assert {bout_id: row.note.split()[0] for bout_id, row in verdicts_in(card).items()} == standing
    return len(outcomes[200]), len(outcomes[409])


def test_no_verdict_is_lost_and_none_is_overridden_unseen(tmp_path):
    saved, _refused = review_through_kills(tmp_path, kills=3)
    assert saved > len(BOUT_IDS)
