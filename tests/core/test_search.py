import pytest

from operations.core import search, visibility


@pytest.fixture(params=[1, 1500], ids=["by the index", "among the first rows"])
def find(request, travel, monkeypatch):
    monkeypatch.setattr(search, "_NEAR", request.param)
    rows = visibility.visible(travel.caller("sam")).order_by("-id")
    return lambda text, most=2: [str(each) for each in search.first(rows, text, most)]


def test_finds_by_words_key_receipt_and_id(travel, harbor, find):
    kyoto = travel.sam.until(travel.approved(key="trip 17"), "completed")["id"]
    osaka = travel.ask("HOTEL-A-OSAKA", "LIFT_ACCESS")["id"]
    harbor.refund(100)
    expected = {
        "hotel": [osaka, kyoto],
        "Kyoto@hotel-a.example": [kyoto],
        "lift OSA": [osaka],
        "大阪": [osaka],
        "trip 17": [kyoto],
        "INQ-1": [kyoto],
        osaka: [osaka],
        "lift kyoto": [],
        "refund": [],
        "%": [],
        "' & !\\ (": [],
        "": [osaka, kyoto],
    }
    assert {text: find(text) for text in expected} == expected


def test_finds_only_the_current_version(travel, find):
    moved = travel.agent.revise(travel.ask(), property_id="HOTEL-A-OSAKA")["id"]
    assert (find("kyoto"), find("osaka")) == ([], [moved])


def test_finds_a_word_that_follows_a_line_break_in_an_argument(travel, find):
    noted = travel.ask(note="first\nsecond\tthird\x01fourth \\fifth")["id"]
    assert [find(word) for word in ("second", "third", "fourth", "fifth")] == [[noted]] * 4
