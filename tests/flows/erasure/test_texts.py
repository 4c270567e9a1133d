import base64
import html
import json

from spillover.core.charts import chart_label
from spillover.core.pseudonyms import Pseudonyms
from spillover.flows.erasure import texts
from spillover.serving.ratings.watch_rules import PARTY_WORDS


def embedded(kind, text):
    return f'<img src="data:{kind};base64,{base64.b64encode(text.encode()).decode()}">'


def test_a_clear_id_goes_from_any_text_but_not_from_another_partys():
    names = Pseudonyms({"R&D-100": "X"}, spared=["R&D-100-2"])
    page = '<a href="/firm?id={1}">{0}, R&amp;D-1000 and R&amp;D-100-2</a><script>f("{2}")</script>'
    before = page.format("R&amp;D-100", "R%26D-100", "R&D-100") + embedded(
        "image/svg+xml", "<g>R&amp;D-100</g>"
    )
    assert texts.in_page(before, names) == page.format(*"XXX") + embedded("image/svg+xml", "<g>X</g>")


def test_a_long_id_goes_from_a_charts_shortened_label():
    erased, other = "Hill & Dale Farms Ltd", "Hill & Dale Foods plc"

    def picture(*labels):
        return embedded(
            "image/svg+xml", "".join(f"<text>{html.escape(label)}: 7%</text>" for label in labels)
        )

    before = picture(chart_label(erased, 14), chart_label(other, 14))
    assert texts.in_page(before, Pseudonyms({erased: "X"})) == picture("…", chart_label(other, 14))


def test_a_number_goes_only_where_it_is_a_party():
    names = Pseudonyms({"7": "X"})
    page = (
        "<p>7 firms</p><table><tr><th>Grade</th><th>Firm</th><th>Its borrowers</th><th>Borrowers</th></tr>"
        '<tr><td>7</td><td><a href="/firm?id={0}">{0}</a></td><td>17, {0} and 7 more</td><td class="number">7</td></tr>'
    )
    rows = "row,firm_id,amount\n7,{},7\n"
    before, after = (page.format(name) + embedded("text/csv", rows.format(name)) for name in "7X")
    assert texts.in_page(before, names) == after

    def record(name):
        request = {"firm_id": name, "source_id": "7", "links": [{"source_id": name, "target_id": "17"}]}
        result = {
            "partial_unexpected_list": [name],
            "partial_unexpected_counts": [{"value": name, "count": 7}],
        }
        checked = {"expectation_config": {"kwargs": {"column": "payer_id"}}, "result": result}
        return json.dumps([request, checked, {"version": "7", "application_id": f"{name}@2020-01"}])

    assert texts.in_json(record("7"), names) == record("X")


def test_a_short_id_goes_from_the_ratings_notes_and_reasons():
    def rating(name):
        notes = [
            f"{words.format(party=name, share=0.07)} defaulted on 2020-07-07"
            for words in PARTY_WORDS.values()
        ]
        return {
            "watch_note": "; ".join(["7 days past due", *notes]),
            "reason_1": f"Risk from {name} (customer, 7% of payments), 17 (supplier), {name} (supplier), and 7 more",
            "parties": [{"id": name, "relation": "7"}],
        }

    assert Pseudonyms({"7": "X"}).value(rating("7")) == rating("X")


def test_a_long_number_also_goes_from_sentences():
    names = Pseudonyms({"20417733": "X"})
    stored = {
        "reason": "20417733 asked, not 120417733 or 0.20417733.",
        "remarks": ["In default already: 20417733."],
        "payment_id": "20417733",
        "sum": 20417733,
    }
    assert names.value(stored) == stored | {
        "reason": "X asked, not 120417733 or 0.20417733.",
        "remarks": ["In default already: X."],
    }
