"""Seeded nights of edits, outages, kills and compactions, compared with an in-memory model."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import pytest

from mser_ocr.compliance.rule import Rule
from mser_ocr.pipeline.audit.job import run_audit
from mser_ocr.storage.base import FetchError
from mser_ocr.storage.local import LocalStore
from tests.nights import InProcessCluster, Marketplace

TERMS = ("顶级", "消炎")
TEXTS = (*TERMS, "包邮", "顶级消炎")
RULES = [Rule(id=f"rule-{n}", category="superlative", terms=term) for n, term in enumerate(TERMS)]
# Each seller has its own input, and both use the same listing ids.
SELLERS = ("S1", "S2")
SHOWN_STATES = ("new", "open", "returned")
NIGHT_COUNT = 10


class Kill(BaseException):
    pass


@dataclass
class World:
    """The marketplace's true state."""

    market: Marketplace
    rng: random.Random
    # By name: (version, text).
    files: dict = field(default_factory=dict)
    # By (seller, listing id): image names.
    listings: dict = field(default_factory=dict)
    versions: count = field(default_factory=count)

    def upload_image(self, name=None, text=None):
        version = next(self.versions)
        name, text = name or f"{version}.jpg", text or self.rng.choice(TEXTS)
        self.market.upload(f"images/{name}", text, version)
        self.files[name] = (version, text)
        return name

    def apply_edit(self):
        rng = self.rng
        key = rng.choice(SELLERS), rng.choice("1234")
        if key not in self.listings:
            self.listings[key] = {self.upload_image() for _ in range(rng.randint(1, 2))}
            return
        images = self.listings[key]
        name = rng.choice(sorted(images))
        match rng.choice(
            ["overwrite", "overwrite", "move", "replace", "share", "delete", "delist"]
        ):
            case "overwrite":
                self.upload_image(name)
            case "move" | "replace" as action:
                text = self.files[name][1] if action == "move" and name in self.files else None
                self.listings[key] = images - {name} | {self.upload_image(text=text)}
            case "share":
                images.add(rng.choice(sorted(self.files)))
            case "delete" if self.files.pop(name, None):
                self.market.delete(f"images/{name}")
            case "delist" if sum(seller == key[0] for seller, _ in self.listings) > 1:
                del self.listings[key]


@dataclass
class Model:
    """What the views must show."""

    # By name: (version, text), or None for an unreadable image.
    images: dict = field(default_factory=dict)
    listings: dict = field(default_factory=dict)
    members: dict = field(default_factory=lambda: {seller: set() for seller in SELLERS})
    # By (seller, listing id, term): the state, and the images that show the claim.
    states: dict = field(default_factory=dict)
    sources: dict = field(default_factory=dict)

    def apply_export(self, seller, named, is_snapshot, files, unreachable):
        names = set().union(*named.values())
        if is_snapshot:
            self.members[seller] = set()
            self.listings = {key: value for key, value in self.listings.items() if key[0] != seller}
        self.members[seller] |= names
        self.listings |= {key: set(value) for key, value in named.items()}
        for name in names:
            if self.images.get(name) != files.get(name) or name not in files:
                self.images[name] = None if name in unreachable else files.get(name)
        known = set().union(*self.members.values())
        self.images = {name: value for name, value in self.images.items() if name in known}

    def list_allowed_states(self, claim):
        previous, names = self.states.get(claim), self.listings.get(claim[:2], set())
        unreadable = {name for name in names if self.images[name] is None}
        sources = {name for name in names - unreadable if claim[2] in self.images[name][1]}
        if previous in SHOWN_STATES:
            sources |= unreadable & self.sources[claim]
        continued = "open" if previous == "new" else previous
        if sources:
            self.sources[claim] = sources
            return {{None: "new", "open": "open"}.get(continued, "returned")}
        if previous in (None, "fixed"):
            return {previous}
        if not names:
            return {"delisted"}
        # An unreadable image may show the claim.
        return {"fixed", continued} if unreadable else {"fixed"}


def run_until_killed(monkeypatch, write_count, steps):
    """Kill the steps at their `write_count`th write. Return True if they finished first."""
    writes = count(1)

    def wrap_method(method):
        def write_or_kill(*arguments):
            if next(writes) >= write_count:
                raise Kill
            return method(*arguments)

        return write_or_kill

    with monkeypatch.context() as patch, suppress(Kill):
        for name in ("create", "replace", "delete"):
            patch.setattr(LocalStore, name, wrap_method(getattr(LocalStore, name)))
        steps()
        return True
    return False


def assert_views_match(market, model):
    images = market.query("SELECT parse_filename(uri), nullif(text, '') FROM images ORDER BY 1")
    assert images == sorted((name, value and value[1]) for name, value in model.images.items())
    assert market.get_listings("listing_images").split() == sorted(
        f"{name},{listing_id},{seller}"
        for (seller, listing_id), names in model.listings.items()
        for name in names
    )
    rows = market.query("SELECT DISTINCT seller_id, listing_id, term, state FROM tracked_hits")
    states = {row[:3]: row[3] for row in rows}
    assert len(states) == len(rows)
    for claim in {*states, *model.states, *((*key, t) for key in model.listings for t in TERMS)}:
        assert states.get(claim) in model.list_allowed_states(claim), claim
    model.states = states


@pytest.mark.parametrize("seed", [1, 2])
def test_the_views_match_the_model(tmp_path, monkeypatch, seed):
    rng, market = random.Random(seed), Marketplace(str(tmp_path), InProcessCluster())
    world, model, unreachable = World(market, rng), Model(), set()
    world.listings = {(seller, "1"): {world.upload_image()} for seller in SELLERS}
    get_blob = LocalStore.get

    def get_or_fail(store, uri, max_bytes=None):
        if uri.rpartition("/images/")[2] in unreachable:
            raise FetchError("fetch_failed", "outage")
        return get_blob(store, uri, max_bytes)

    def run_night(path, flags):
        market.extract(path, max_removed_share=1, shard_size=2, **flags)
        run_audit(market.output, RULES, market.build_settings(), market.cluster)

    monkeypatch.setattr(LocalStore, "get", get_or_fail)
    for night in range(NIGHT_COUNT):
        for _ in range(8):
            world.apply_edit()
        unreachable.clear()
        unreachable.update(name for name in sorted(world.files) if rng.random() < 0.15)
        seller, is_snapshot = rng.choice(SELLERS), rng.random() < 0.5
        keys = [key for key in sorted(world.listings) if key[0] == seller]
        keys = keys if is_snapshot else rng.sample(keys, rng.randint(1, len(keys)))
        named = {key: world.listings[key] for key in keys}
        # One input has a name and a new path each night. The other has neither.
        path, name = (f"day{night}.csv", "first") if seller == "S1" else ("export.csv", None)
        rows = (f"images/{image},{key[1]},{seller}" for key in keys for image in sorted(named[key]))
        market.export(path, " ".join(rows))
        flags = {"snapshot": is_snapshot, "input_name": name}
        write_count = rng.choice([rng.randint(1, 20), float("inf")])
        if not run_until_killed(monkeypatch, write_count, partial(run_night, path, flags)):
            run_night(path, flags | {"abandon_unfinished": rng.random() < 0.3})
        model.apply_export(seller, named, is_snapshot, world.files, unreachable)
        if rng.random() < 0.3:
            run_until_killed(monkeypatch, rng.randint(1, 40), market.compact)
        assert_views_match(market, model)
