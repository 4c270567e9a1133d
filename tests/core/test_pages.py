import base64
from xml.etree import ElementTree

import pytest

from spillover.core.pages import chart, chart_label


@pytest.mark.filterwarnings("error::UserWarning")
def test_long_names_in_any_script_stay_text_and_leave_room_for_the_chart():
    names = ["皮革、毛皮、羽毛及其制品和制鞋业以及其他相关的产品制造业", "宁波市", "वस्त्र", "a\x01b"]
    names += [f"Manufacture of computers and {what}" for what in ("optics", "electronics")]
    labels = [chart_label(name, 24) for name in names]
    with chart(3.5, 3) as drawn:
        drawn.axes.barh(labels, 1)
    picture = ElementTree.fromstring(base64.b64decode(drawn.source.partition(",")[2]))
    assert len(set(labels)) == len(names) and set(labels) <= set(picture.itertext())
    assert drawn.axes.get_position().width > 0.3
