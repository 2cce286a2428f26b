from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreword.text.dates import periods
from foreword.text.languages import multilingual_advice

WEDNESDAY = date(2024, 6, 12)
SAME_PERIOD = {
    "yesterday": "¿Qué comí ayer? | Gestern war ich hier | Qu’ai-je fait hier ? | 我昨天吃了 | 昨日は雨",
    "day before yesterday": "anteayer | vorgestern | avant-hier | 我前天到的 | 一昨日 | おととい",
    "today": "esta mañana | heute Morgen | aujourd’hui | 今天 | 今朝",
    "tomorrow": "Mañana por la mañana | Ich fahre morgen | demain | 明天 | 明日",
    "last week": "la semana pasada | in der letzten Woche | la semaine dernière | 上周 | 上個星期 | 先週",
    "last weekend": "el fin de semana pasado | letztes Wochenende | le week-end dernier | 上周末 | 先週末",
    "next month": "el mes que viene | el próximo mes | nächsten Monat | le mois prochain | 下个月 | 来月",
    "last year": "el año pasado | el ano pasado | letztes Jahr | l'an dernier | 去年 | 昨年",
    "this week": "esta semana | diese Woche | cette semaine | 这周 | 今週",
    "in November": "en noviembre | Was war im November? | en novembre | 十一月份 | 11月に | １１月",
    "November 2022": "noviembre de 2022 | November 2022 war kalt | novembre 2022 | 2022年11月",
    "May 2023": "mayo del año pasado | im Mai letzten Jahres | 去年五月 | 去年の5月",
    "3 May": "el 3 de mayo | am 3. Mai | le 3 mai | 5月3日 | 五月三号",
    "23 August 2021": "23 de agosto de 2021 | am 23.08.2021 | le 23 août 2021 | 2021年8月23日",
    "two weeks ago": "hace dos semanas | vor zwei Wochen | il y a deux semaines | 两个星期前 | 2週間前",
    "3 months ago": "hace 3 meses | vor drei Monaten | il y a trois mois | 三个月前 | 3ヶ月前",
    "last Friday": "el viernes pasado | letzten Freitag | vendredi dernier | 上周五 | 先週の金曜日",
    "last summer": "el verano pasado | letzten Sommer | l'été dernier | 去年夏天 | 去年の夏",
    "in 2019": "en 2019 | im Jahr 2019 | depuis 2019 | 2019年",
}


@pytest.mark.parametrize("english", SAME_PERIOD)
def test_a_period_is_the_same_in_each_language(english):
    [period] = periods(english, WEDNESDAY)
    texts = SAME_PERIOD[english].split(" | ")
    assert {text: periods(text, WEDNESDAY) for text in texts} == {text: [period] for text in texts}


def test_words_that_only_look_like_dates_name_none():
    texts = """Ich bin hier | Hier wohnt Anna | Guten Morgen! | Corro por la mañana | Il a été dernier |
        Add 2 mayo packets to the order | The rover spent 3 Mars years there | Es el perro de Julio |
        in den letzten Wochen | 以前天气很好 | 看一下周围 | 我学了三个月 | 13月 | el 31 de febrero"""
    assert [text for text in texts.split("|") if periods(text, WEDNESDAY)] == []


@settings(max_examples=150)
@given(st.lists(st.sampled_from(" ".join(SAME_PERIOD.values()).split()) | st.text(max_size=3)), st.dates())
def test_any_mixture_gives_only_whole_periods(words, today):
    for joiner in ("", " "):
        assert all(first <= last for first, last in periods(joiner.join(words), today))


ENGLISH = ["We met José at the café in Zürich.", "ok", "def f(x): return x", "What is 東京 like?"] * 5


@pytest.mark.parametrize(
    "text",
    [
        "Tengo un perro que se llama Rex",
        "Ich wohne in Berlin",
        "我住在北京",
        "Я живу в Москве",
        "Yarın İstanbul'a taşınıyorum",
        "Tôi sống ở Hà Nội",
    ],
)
def test_a_fair_share_of_another_language_wants_the_multilingual_model(text):
    assert multilingual_advice([*ENGLISH, text]) is None
    assert "--model multilingual" in multilingual_advice(ENGLISH + [text] * 4)
