"""How Spanish, German, French, Chinese and Japanese name days, read into the parts that `dates` works from.

A language has vocabularies and forms. A vocabulary lists `meaning:word|word`, in lower case without accents,
and `_` stands for a space. A form is a pattern in which `<name>` stands for a vocabulary's words or a number.
Forms are tried in order, so the most exact come first.
"""

import re
from functools import cache
from typing import NamedTuple

from foreword.text.languages import SMALL_WORDS
from foreword.text.terms import fold

Parts = dict[str, str]


class _Language(NamedTuple):
    vocabularies: dict[str, str]
    forms: list[str]


def _numbered(words: str) -> str:
    return " ".join(f"{number}:{word}" for number, word in enumerate(words.split(), 1))


# Next to "last" or "next". The last day is seldom yesterday, and the last weeks are not last week.
_STRETCH = "(?:<month>|<season>|<weekday>|(?!dia|tag|jour|semanas|meses|anos|semaines|ans|\\w+en\\b)<unit>)"
_SPANISH = _Language(
    {
        "month": _numbered(
            "enero febrero marzo abril mayo junio julio agosto septiembre|setiembre octubre"
            " noviembre diciembre"
        ),
        "weekday": "mon:lunes tue:martes wed:miercoles thu:jueves fri:viernes sat:sabado sun:domingo",
        "season": "spring:primavera summer:verano autumn:otono winter:invierno",
        "unit": "day:dia|dias weekend:fin_de_semana|finde week:semana|semanas month:mes|meses year:ano|anos",
        "direction": "last:pasado|pasada this:este|esta next:proximo|proxima|que_viene",
        "count": _numbered("un|una dos|un_par_de tres|unos|unas cuatro cinco seis siete ocho nueve diez"),
        "days": "-2:anteayer|antier|antes_de_ayer|anteanoche -1:ayer|anoche 0:hoy|esta_manana|esta_tarde"
        "|esta_noche 1:manana 2:pasado_manana",
        "years": "-1:del_ano_pasado 0:de_este_ano 1:del_ano_que_viene|del_proximo_ano",
    },
    [
        "<day>o? de <month>(?: del? <year>| <years>)?",
        "(?:<month>|<season>)(?: del? <year>| <years>)",
        "hace (?:unos |unas )?<count> <unit>",
        "(?<!la )(?<!cada )(?<!una )(?<!media )<days>",
        f"{_STRETCH} (?!est[ae])<direction>",
        f"<direction> {_STRETCH}",
        "(?:en|desde|durante|(?:principios|mediados|finales|mes) de)(?: el| la)? (?:<month>|<season>|<year>)",
    ],
)
_GERMAN = _Language(
    {
        "month": _numbered(
            "januar|janner februar marz|maerz april mai juni juli august september oktober november dezember"
        ),
        "weekday": "mon:montag tue:dienstag wed:mittwoch thu:donnerstag fri:freitag sat:samstag|sonnabend"
        " sun:sonntag",
        "season": "spring:fruhling|fruhjahr summer:sommer autumn:herbst winter:winter",
        "unit": "day:tag|tagen weekend:wochenende week:woche|wochen month:monat|monaten year:jahr|jahren",
        "direction": "last:letzt|vergangen|vorig this:dies next:nachst|naechst|kommend",
        "count": _numbered("einem|einer zwei drei|ein_paar|einigen vier funf sechs sieben acht neun zehn"),
        "days": "-2:vorgestern -1:gestern|gestern_morgen|letzte_nacht 0:heute|heute_morgen 1:morgen"
        " 2:ubermorgen",
        "years": "-1:letzten_jahres|vergangenen_jahres 0:dieses_jahres|diesen_jahres 1:nachsten_jahres",
    },
    [
        r"<day>(?:\. ?| )<month>(?:,? ?<year>| <years>)?",
        r"<day>\.(?P<month>\d\d?)\.<year>",
        "(?:<month>|<season>) (?:<year>|<years>)",
        "vor <count> <unit>",
        "(?<!guten )(?<!am )(?<!jeden )(?<!nachsten )(?<!fruhen )<days>",
        f"<direction>e[mnrs]? {_STRETCH}",
        "(?:im|seit|ab|anfang|mitte|ende)(?: dem| jahre?)? (?:<month>|<season>|<year>)",
    ],
)
_FRENCH = _Language(
    {
        "month": _numbered(
            "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre"
        ),
        "weekday": "mon:lundi tue:mardi wed:mercredi thu:jeudi fri:vendredi sat:samedi sun:dimanche",
        "season": "spring:printemps summer:ete autumn:automne winter:hiver",
        "unit": "day:jour|jours weekend:week-end|weekend week:semaine|semaines month:mois year:an|ans|annee",
        "direction": "last:dernier|derniere|passe|passee this:ce|cet|cette next:prochain|prochaine",
        "count": _numbered("un|une deux trois|quelques quatre cinq six sept huit neuf dix") + " 15:quinze",
        "days": "-2:avant-hier|avant_hier -1:hier|hier_soir|hier_matin|la_nuit_derniere"
        " 0:aujourd'hui|ce_matin|ce_soir 1:demain 2:apres-demain|apres_demain",
        "years": "-1:de_l'annee_derniere|de_l'an_dernier 0:de_cette_annee 1:de_l'annee_prochaine",
    },
    [
        "<day>(?:er)? <month>(?: <year>| <years>)?",
        "(?:<month>|<season>) (?:<year>|<years>)",
        "il y a <count> <unit>",
        "<days>",
        f"(?<!\\ba )(?<!\\bai )(?<!ont ){_STRETCH} (?!ce)<direction>",
        f"(?=ce)<direction> {_STRETCH}",
        "(?:en |au |depuis |debut |mi-|fin |mois d[e'] ?|pendant l')(?:<month>|<season>|<year>)",
    ],
)
_DIGITS = "一二三四五六七八九"
_NUMERALS = [f"{tens}{ones}" for tens in ("", "十", "二十", "三十") for ones in ("", *_DIGITS)][1:32]
_TO_31 = _numbered(" ".join(f"{word}|{number}|{number:02}" for number, word in enumerate(_NUMERALS, 1)))
# These end or start other words: 以前天气 is "the weather before", and 一下周围 "around a little".
_ALONE = "(?<![之以目从從提然最未失过過一马馬])"
_CHINESE_AND_JAPANESE = _Language(
    {
        "month": _TO_31,
        "day": _TO_31,
        "weekday": "mon:一|月曜 tue:二|火曜 wed:三|水曜 thu:四|木曜 fri:五|金曜 sat:六|土曜 sun:日|天|日曜",
        "season": "spring:春 summer:夏 autumn:秋 winter:冬",
        "unit": "day:天|日 week:周|週|週間|星期|个星期|個星期|个礼拜|個禮拜 year:年"
        " month:个月|個月|か月|ヶ月|カ月|ヵ月|ケ月",
        "count": f"{_TO_31} 2:两|兩 3:几|幾|数",
        "days": "-3:大前天 -2:前天|一昨日|おととい -1:昨天|昨日|きのう|昨晚|昨晩|昨夜"
        " 0:今天|今日|今晚|今晩|今夜|今朝|今早 1:明天|明日|あした|明晚 2:后天|後天|明後日|あさって",
        "weeks": "-2:上上周|上上週|上上个星期|先々週 -1:上周|上週|上星期|上个星期|上個星期"
        "|上礼拜|上个礼拜|先週"
        " 0:这周|這週|本周|本週|这星期|这个星期|這個星期|今週"
        " 1:下周|下週|下星期|下个星期|下個星期|下礼拜|来週 2:下下周|再来週",
        "months": "-2:上上个月|先々月 -1:上个月|上個月|上月|先月 0:这个月|這個月|本月|今月"
        " 1:下个月|下個月|下月|来月 2:再来月",
        "years": "-2:一昨年|おととし -1:去年|昨年 0:今年 1:明年|来年 2:再来年",
    },
    [
        "(?:<year> ?年|<years>)?[の的]? ?<month> ?月(?:份| ?<day> ?[日号號])?",
        "(?:<year> ?年|<years>)[の的]?<season>(?!节|節)",
        "<count> ?<unit>[以之]?前",
        f"{_ALONE}<weeks>(?:(?P<weekend>末|の週末|[的]?周末)|の?<weekday>(?![起直共天]))?(?![围圍边邊])",
        f"{_ALONE}<months>(?:[の的]?<day>[日号號])?(?![经經亮])",
        f"{_ALONE}(?:<days>|<years>)",
        "<year> ?年",
    ],
)

_NUMBERS = {"day": r"\d\d?", "year": r"(?:19|20)\d\d", "count": r"\d{1,3}"}
_SPACED = {"es": _SPANISH, "de": _GERMAN, "fr": _FRENCH}
_LANGUAGES = {**_SPACED, "zh ja": _CHINESE_AND_JAPANESE}
_UNSPACED = re.compile("[\u3040-\u9fff]")
_NUMERIC_DAY = re.compile(r"\.\d\d?\.(?:19|20)\d\d")
_SLOT = re.compile(r"(?<!\?P)<([a-z_]+)>")
# Blanks every byte but the letters, far sooner than a pattern would find the words.
_LETTERS = bytes(byte if 97 <= byte <= 122 else 32 for byte in range(256))


def _meanings(vocabulary: str) -> dict[str, str]:
    entries = (entry.split(":") for entry in vocabulary.split())
    return {word.replace("_", " "): meaning for meaning, words in entries for word in words.split("|")}


def _cues(language: _Language, more: str) -> frozenset[bytes]:
    """Every match holds one of these words. `more` stands in for the likes of "an" and German "hier"."""
    named = (
        _meanings(language.vocabularies[name]) for name in ("month", "weekday", "season", "unit", "days")
    )
    words = {re.split("[ '-]", phrase)[-1] for meanings in named for phrase in meanings}
    return frozenset(word.encode() for word in words - {"an", "end", "weekend", "hier"} | set(more.split()))


_CUES = {
    "es": _cues(_SPANISH, "en desde durante"),
    "de": _cues(_GERMAN, "im seit ab anfang mitte ende jahre"),
    "fr": _cues(_FRENCH, " ".join([*SMALL_WORDS["fr"], "depuis dernier prochain avant"])),
}
_SMALL = {name: {word.encode() for word in SMALL_WORDS[name]} for name in ("en", *_SPACED)}
_ANY_CUE = frozenset[bytes]().union(*_CUES.values())


def read_other_languages(text: str) -> tuple[list[Parts], str]:
    """The parts of each date in a lower-case text, and the text that is left."""
    folded = text if text.isascii() else fold(text).replace("’", "'")
    words = folded.encode(errors="ignore").translate(_LETTERS).split()
    names = [] if _ANY_CUE.isdisjoint(words) else _likeliest(set(words))
    if "de" not in names and ".20" in folded and _NUMERIC_DAY.search(folded):
        names.append("de")
    if folded is not text and _UNSPACED.search(folded):
        names.append("zh ja")
    found: list[Parts] = []
    for name in names:
        forms, meanings = _compiled(name)
        for form in forms:
            for match in form.finditer(folded):
                said = {part: word for part, word in match.groupdict().items() if word}
                found.append({part: meanings.get(part, {}).get(word, word) for part, word in said.items()})
            folded = form.sub("|", folded)
    return found, folded if found else text


def _likeliest(words: set[bytes]) -> list[str]:
    """A word may mean something else next door, so only the languages with most small words here are read."""
    counts = {name: len(words & small) for name, small in _SMALL.items()}
    most = max(counts.values())
    return [name for name, cues in _CUES.items() if counts[name] == most and words & cues]


@cache
def _compiled(name: str) -> tuple[list[re.Pattern[str]], dict[str, dict[str, str]]]:
    meanings = {part: _meanings(words) for part, words in _LANGUAGES[name].vocabularies.items()}

    def slot(match: re.Match[str]) -> str:
        part = match[1]
        words = sorted(meanings.get(part, ()), key=len, reverse=True)
        choices = [*([_NUMBERS[part]] if part in _NUMBERS else []), *map(re.escape, words)]
        return f"(?P<{part}>{'|'.join(choices)})"

    edged = r"\b(?:{})\b" if name in _SPACED else f"(?:(?<![0-9{_DIGITS}十])|(?![0-9{_DIGITS}十]))(?:{{}})"
    return [re.compile(edged.format(_SLOT.sub(slot, form))) for form in _LANGUAGES[name].forms], meanings
