import random
from dataclasses import dataclass, field

import pytest

from mser_ocr.pipeline.audit import plan
from tests.shop import RULES, Shop, draw_text_image, edit_rule


@pytest.fixture
def shop(tmp_path, cluster):
    return Shop(str(tmp_path), cluster)


def test_a_claim_and_its_verdict_follow_the_listing_to_new_images(shop):
    shop.show_text("a.jpg", "顶级面料")
    shop.list_image("1", "a.jpg", title="毛巾")
    shop.show_text("other.jpg", "顶级毛巾")
    shop.list_image("1", "other.jpg", "s2", key="1/s2")
    shop.run_night()
    shop.record_verdict("seller_id = 's1'", "confirmed")
    [(first_seen,)] = shop.query_rows("SELECT first_seen FROM hits WHERE seller_id = 's1'")

    def replace_image(old_name, name, text, top):
        shop.show_text(name, text, top)
        shop.list_image("1", name, title="毛巾")
        shop.drop_image(old_name)
        summary = shop.run_night()
        columns = "listing_id, seller_id, title, state, verdict, first_seen = "
        rows = shop.query_rows(
            f"SELECT {columns} '{first_seen}' FROM tracked_hits ORDER BY seller_id"
        )
        assert rows[1:] == [("1", "s2", None, "open", None, True)]
        assert rows[0][:3] == ("1", "s1", "毛巾")
        return *rows[0][3:], summary.states["fixed"]

    assert replace_image("a.jpg", "b.jpg", "顶级面料", 101) == ("open", "confirmed", True, 0)
    assert replace_image("b.jpg", "c.jpg", "优质面料", 102) == ("fixed", "confirmed", True, 1)
    assert replace_image("c.jpg", "d.jpg", "顶级面料", 103) == ("returned", "confirmed", True, 0)
    shop.record_verdict("seller_id = 's1'", "reopened")
    assert shop.query_rows("SELECT verdict, fixed_at < since FROM hits WHERE seller_id = 's1'") == [
        (None, True)
    ]


def test_images_that_show_a_claim_together_have_separate_verdicts(shop):
    for name, top in (("a.jpg", 100), ("b.jpg", 101)):
        shop.show_text(name, "顶级面料", top)
        shop.list_image("1", name)
    shop.run_night()
    shop.record_verdict("uri LIKE '%a.jpg'", "dismissed")
    shop.run_night()
    assert shop.query_rows("SELECT verdict FROM hits ORDER BY uri") == [("dismissed",), (None,)]


def test_a_removed_listing_is_delisted_and_one_without_images_is_fixed(shop):
    for name in ("removed", "emptied", "loose"):
        shop.show_text(name, "顶级" + name)
    shop.list_image("removed", "removed")
    shop.list_image("emptied", "emptied")
    shop.run_night()
    shop.end_listing("removed")
    shop.list_image("emptied", None)
    for name in ("removed", "emptied", "loose"):
        shop.remove_image(name)
    summary = shop.run_night()
    assert shop.get_states() == {"removed": "delisted", "emptied": "fixed", "loose": "delisted"}
    assert (summary.states["delisted"], shop.query_rows("FROM hits")) == (2, [])


def test_an_unreadable_image_changes_no_state(shop):
    listings = ("corrupt", "offline", "new_url", "half_copied", "dead_link")
    for name in listings:
        shop.show_text(name, "顶级" + name)
        shop.list_image(name, name)
    shop.list_image("dead_link", "dead")
    shop.fail_reading("dead", "not_found")
    shop.run_night()

    shop.fail_reading("corrupt", "not_an_image", "other bytes")
    shop.fail_reading("offline", "fetch_failed")
    shop.fail_reading("replacement", "not_found")
    shop.list_image("new_url", "replacement")
    shop.drop_image("new_url")
    data, page = draw_text_image("面料")
    page.partial = True
    shop.show_file("half_copied", data, page)
    shop.show_text("dead_link", "优质面料")
    shop.run_night()
    assert shop.get_states() == dict.fromkeys(listings, "open") | {"dead_link": "fixed"}
    assert shop.query_rows("SELECT listing_id FROM hits WHERE NOT unreadable") == [("offline",)]

    shop.run_compaction()
    for name in ("corrupt", "offline", "replacement", "half_copied"):
        shop.show_text(name, "优质面料")
    shop.run_night([edit_rule(RULES[1], terms="专利"), RULES[0]])
    assert shop.get_states() == dict.fromkeys(listings, "fixed")


def test_a_rule_change_is_never_a_fix_even_on_the_night_of_an_edit(shop):
    for name in ("unchanged", "reencoded"):
        shop.show_text(name, "顶级" + name)
    shop.show_text("corrected", "全网最低")
    shop.show_text("relabelled", "专利技术")
    shop.run_night()
    shop.show_text("reencoded", "顶级面料", top=101)
    shop.show_text("corrected", "价格实惠")
    shop.run_extract()
    shop.run_compaction()
    shop.run_audit([edit_rule(RULES[0], terms="全网最低"), edit_rule(RULES[1], level="prohibited")])
    assert shop.get_states() == {"corrected": "fixed", "relabelled": "open"}


def test_a_claim_keeps_its_date_when_its_image_joins_a_listing(shop):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    before = shop.query_rows("SELECT first_seen FROM hits")
    shop.list_image("1", "a.jpg")
    shop.run_night()
    assert shop.get_states() == {"1": "open"}
    assert shop.query_rows("SELECT first_seen FROM hits") == before


def test_a_rerun_keeps_the_nights_hits_new(shop, monkeypatch):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    shop.output.store.delete(shop.output.get_uri("runs/audit/run=1/summary.json"))  # a kill
    shop.show_text("b.jpg", "顶级工艺")
    assert shop.run_night().states["new"] == 2
    assert shop.run_night().states["new"] == 2

    monkeypatch.setattr(plan, "_RERUN_SECONDS", 0)
    shop.run_night()
    assert shop.get_states() == {"a.jpg": "open", "b.jpg": "open"}


def test_a_night_lasts_until_it_is_published(shop):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_extract()
    shop.run_audit(awaits_publication=True)
    shop.show_text("b.jpg", "顶级工艺")
    assert shop.run_night().states["new"] == 2


TERMS = ("顶级", "消炎")


@dataclass
class Listing:
    """The model of one listing: `images` maps each name to its text, and `claims` each term."""

    images: dict = field(default_factory=dict)
    is_listed: bool = False
    # By term: the state, the night on which it was entered, and the first night.
    claims: dict = field(default_factory=dict)

    def update_claims(self, night):
        for term in TERMS:
            state, since, first_seen = self.claims.get(term, (None, night, night))
            if not self.is_listed:
                next_state = "delisted" if state in ("new", "returned") else state
            elif any(term in text for text in self.images.values()):
                next_state = "new" if state in (None, "new") else "returned"
            else:
                next_state = state and "fixed"
            if next_state:
                self.claims[term] = (
                    next_state,
                    since if next_state == state else night,
                    first_seen,
                )


def test_random_nights_match_a_model_of_states_and_history(shop):
    generator, listings = random.Random(0), {str(n): Listing() for n in range(60)}
    shown_by_night = {}
    for night in range(1, 9):
        for listing_id, listing in listings.items():
            action = generator.choice(["none", "edit", "replace", "add", "delist"])
            text = "".join(term for term in TERMS if generator.random() < 0.4) + "面料"
            if action == "delist" and listing.is_listed:
                listing.is_listed = False
                shop.end_listing(listing_id)
                while listing.images:
                    shop.drop_image(listing.images.popitem()[0])
            elif action == "edit" and listing.images:
                name = generator.choice(list(listing.images))
                listing.images[name] = text
                shop.add_reading(name, draw_text_image(text)[1], f"{name}-{night}")
            elif action in ("replace", "add"):
                if action == "replace" and listing.images:
                    shop.drop_image(listing.images.popitem()[0])
                name, listing.is_listed = f"{listing_id}-{night}", True
                listing.images[name] = text
                shop.add_reading(name, draw_text_image(text)[1], name)
                for name in listing.images:
                    shop.list_image(listing_id, name)
            listing.update_claims(night)
        # An edit that matches nothing forces a full scan, and must change no state.
        unused_term = "极品" if night < 4 else "特供"
        shop.run_night([edit_rule(RULES[0], terms=f"顶级 {unused_term}"), RULES[2]])
        if generator.random() < 0.4:
            shop.run_compaction()

        expected = {
            (listing_id, term, "open" if state == "new" and since < night else state, first_seen)
            for listing_id, listing in listings.items()
            for term, (state, since, first_seen) in listing.claims.items()
        }
        first_night = "(SELECT max(run) FROM runs WHERE started_at <= first_seen)"
        assert (
            set(shop.query_rows(f"SELECT listing_id, term, state, {first_night} FROM tracked_hits"))
            == expected
        )
        shown_by_night[night] = sorted(
            (listing_id, text)
            for listing_id, listing in listings.items()
            for text in listing.images.values()
        )

    periods = shop.query_rows("SELECT listing_id, text_norm, from_run, until_run FROM history")
    for night, expected in shown_by_night.items():
        assert sorted(p[:2] for p in periods if p[2] <= night < (p[3] or 99)) == expected
