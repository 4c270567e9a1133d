import base64
from xml.etree import ElementTree

from spillover.core import charts


def test_long_names_in_any_script_stay_text_and_apart():
    names = [
        "皮革、毛皮、羽毛及其制品和制鞋业以及其他相关的产品制造业",
        "宁波市",
        "वस्त्र",
        "a\x01b",
        "</text><b>",
    ]
    names += [f"Manufacture of computers and {what}" for what in ("optics", "electronics")]
    labels = [charts.chart_label(name, 24) for name in names]
    rows = [{"name": label, "count": 1} for label in labels]
    spec = charts.chart(
        "Sectors", charts.layer("bar", rows, x=charts.number("count"), y=charts.category("name"))
    )
    picture = ElementTree.fromstring(base64.b64decode(charts.picture(spec).partition(",")[2]))
    assert len(set(labels)) == len(names) and set(labels) <= set(picture.itertext())
