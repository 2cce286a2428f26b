from itertools import product

import pytest

from foreword.language.change import fingerprint, relate, restates, topic

REPLACED = [
    ("I work at Acme.", "I joined Globex as a data engineer."),
    ("The bus leaves at 7:10.", "The bus now leaves at 7:25."),
    ("My gym class is at 6pm.", "Gym class got moved to 7pm."),
    ("Our standup is at 9:00.", "Standup moved to 10:30."),
    ("Standup moved to 10:30.", "Standup is now at 8:45."),
    ("Our standup is at 9:00.", "Standup is now at 8:45."),
    ("Our standup is at 9:00.", "We moved the standup from 9:00 to 9:45."),
    ("Choir practice starts at 7pm.", "Choir practice has been moved to 8pm."),
    ("The workshop kiln fires on Thursdays", "The workshop kiln now fires on Mondays"),
    ("The workshop kiln fires on Thursdays", "The workshop kiln fires on Mondays now."),
    ("Sprint 1 ends on March 29.", "Sprint 1 ends on April 2."),
    ("The grant deadline is 3 May.", "The grant deadline was extended to 17 May."),
    ("My rent is £900.", "My rent went up to £975."),
    ("My rent is £900 a month.", "My rent is now £975."),
    ("The allotment has four beds", "The allotment now has six beds"),
    ("My dentist appointment is on Tuesday.", "My dentist appointment was rescheduled to Friday."),
    ("The retro is on Friday at 3pm.", "The retro is now on Monday at 11am."),
    ("I live in Leeds", "I moved to York"),
    ("i live in leeds", "i live in york now"),
    ("I live in New York.", "I moved to New Orleans."),
    ("I live in Leeds.", "I moved from Leeds to York."),
    ("I'm based in Lyon.", "We relocated to Nantes last month."),
    ("I live in Austin, Texas.", "I just moved to Denver for work."),
    ("I have a book budget of $35.", "I raised my book budget to $50."),
    ("I have two cats.", "I have three cats."),
    ("My name is Robert.", "Call me Bo."),
    ("I work at Brill.", "I quit my job at Brill."),
    ("Our standup is at 9.", "Standup moved to 10."),
    ("The wedding is in Rome.", "The wedding is now in Milan."),
    ("The office is on the third floor.", "The office moved to the fifth floor."),
    ("My address is 4 Mill Lane.", "My address is now 9 High Street."),
    ("My address is 4 Mill Lane, Leeds.", "My new address is 9 High Street, York."),
    ("I live at 4 Mill Lane, Leeds.", "My new address is 9 High Street, York."),
    ("I live at 4 Mill Lane.", "I now live at 9 High Street."),
    ("I live at 4 Mill Lane, Leeds.", "I moved to 9 High Street, York."),
    ("I live at 4 Mill Lane.", "I no longer live at 4 Mill Lane."),
    ("Always answer in bullet points.", "Stop using bullet points."),
    ("I'm vegetarian.", "I'm vegan now."),
    ("Keep your answers short.", "Keep your answers detailed from now on."),
    ("Lives in Leeds", "Lives in York"),
    ("My sister lives in Ghent.", "My sister moved to Bruges."),
    ("I work at Brill.", "I now work for Halden Marine."),
    ("I work at Brill.", "I no longer work at Brill."),
    ("I work at Brill.", "I left Brill."),
    ("I'm a teacher.", "I'm a librarian now."),
    ("I drive a Skoda.", "I drive a Volvo now."),
    ("My manager is Priya.", "My manager is now Olaf."),
    ("My manager is Priya.", "My new manager is Olaf."),
    ("My favourite colour is green.", "My favourite colour is orange."),
    ("My favourite band is Low.", "My favourite band is Wilco."),
    ("My email is a@old.example", "My email is b@new.example"),
    ("Sign off with Regards", "Sign off with Cheers from now on."),
    ("Always sign off with Best wishes.", "From now on, sign off with Ta."),
    ("Call me Robert.", "Call me Bo."),
    ("Always quote prices in euros", "Quote prices in dollars from now on."),
    ("Always answer in French.", "From now on, answer in German."),
    ("Always reply in Spanish.", "Go back to replying in English."),
    ("Always use emoji.", "Never use emoji."),
    ("I play cello in the town orchestra.", "I no longer play cello."),
    ("I'm vegetarian.", "I'm not vegetarian any more."),
    ("I drink coffee.", "I gave up coffee."),
    ("I love olives.", "I can't stand olives."),
    ("I use Vim.", "I switched from Vim to Helix."),
    ("I prefer tea over coffee.", "I prefer coffee over tea."),
    ("I prefer window seats.", "I prefer aisle seats now."),
]
KEPT = [
    ("I work at Acme.", "I joined Toastmasters."),
    ("I play cello in the town orchestra.", "I also look after the orchestra's sheet music."),
    ("I play cello.", "I play tennis."),
    ("I live in Leeds.", "I live at 4 Mill Lane."),
    ("I live at 4 Mill Lane.", "My work address is 9 High Street, York."),
    ("I live at 4 Mill Lane.", "I moved to 9 High Street in 2009."),
    ("I live at 4 Mill Lane.", "I don't live at 9 High Street."),
    ("Always answer in French.", "Stop using bullet points."),
    ("I work at Brill.", "I also work at Halden."),
    ("I work at Brill.", "I work as a typesetter."),
    ("I work for Brill.", "I'm working for Priya this week."),
    ("I swim on Mondays.", "I swim on Fridays."),
    ("Sprint 1 ends on March 29.", "Sprint 2 ends on April 12."),
    ("The deadline for phase 1 is 3 May.", "The deadline for phase 2 is 9 June."),
    ("Plan A costs $40.", "Plan B costs $55."),
    ("My sister lives in Ghent.", "My brother lives in Bruges."),
    ("My friend lives in Ghent.", "My friend lives in Bruges."),
    ("My son is 7.", "My son is 12."),
    ("I live in Leeds.", "My sister moved to York."),
    ("I live in Leeds.", "I moved to Linux."),
    ("I live in Leeds.", "I lived in York as a child."),
    ("I live in Leeds.", "I moved to York in 2009."),
    ("I live in Leeds.", "I live in England."),
    ("I live in Leeds.", "I don't live in York."),
    ("I live in Leeds.", "I might move to York."),
    ("We live in Leeds.", "We moved to Kafka."),
    ("I live in Leeds.", "I stopped in Leeds."),
    ("I drink tea before noon.", "I don't drink tea after noon."),
    ("I use Vim.", "I use Docker now."),
    ("I speak French.", "I speak German now."),
    ("My name is Ada and I live in Leeds.", "I moved to York."),
    ("I ran 5 km on Monday.", "I ran 8 km on Thursday."),
    ("I spent $40 on books.", "I spent $25 on books."),
    ("My meeting is at 3pm.", "My meeting is at 5pm."),
    ("The Monday standup is at 9:00.", "The Friday standup is at 10:00."),
    ("Standup is at 9:00 on Mondays.", "Standup is at 10:00 on Fridays."),
    ("Our standup is at 9:00.", "Standup is at 11:00 tomorrow."),
    ("Our standup is at 9:00.", "Standup moved to 11:00 for today only."),
    ("Our standup is at 9:00.", "Standup moved to room 4."),
    ("The shed is 3 metres wide.", "The shed is 2 metres tall."),
    ("My sister lives in Ghent.", "My sister is in Rome."),
    ("I like tea with milk.", "I like tea without milk."),
    ("The first lesson is at 9:00.", "The second lesson is now at 10:00."),
    ("I like green.", "I like blue."),
    ("I love sailing.", "I love hiking now."),
    ("I like tea and coffee.", "I no longer like tea."),
    ("I drink coffee.", "I don't drink coffee after six."),
    ("I drink coffee in the morning.", "I stopped drinking coffee in the evening."),
    ("I'm allergic to walnuts.", "I'm allergic to penicillin."),
    ("I'm a teacher.", "I'm a runner."),
    ("My manager is Priya.", "My manager is on holiday."),
    ("Always answer in French.", "Always answer in bullet points."),
    ("备用钥匙放在蓝色花盆下面", "会議室の予約は火曜日です"),
]
REPEATED = [
    ("I'm vegan.", "i am vegan"),
    ("I don't eat pork", "By the way, I do not eat pork!"),
    ("Our standup is at 9:00.", "The standup is at 9:00"),
    ("I have two cats.", "I still have 2 cats."),
]


@pytest.mark.parametrize(("older", "newer"), REPLACED)
def test_a_new_value_or_a_retraction_replaces(older, newer):
    assert relate(older, newer) == "replaces"


@pytest.mark.parametrize(("older", "newer"), KEPT)
def test_statements_that_can_both_hold_are_both_kept(older, newer):
    assert relate(older, newer) in ("unsure", "unrelated")


@pytest.mark.parametrize(("older", "newer"), REPEATED)
def test_a_reworded_repeat_is_the_same(older, newer):
    assert fingerprint(older) == fingerprint(newer)
    assert relate(older, newer) == "same"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Ines manages Tomas", "Tomas manages Ines"),
        ("I eat pork", "I don't eat pork"),
        ("I use C", "I use C++"),
        ("The freezer is at -5", "The freezer is at 5"),
        ("The fee is $5", "The fee is €5"),
        ("🙂", "🙁"),
        ("मुझे दिल", "मुझे दाल"),
    ],
)
def test_different_statements_have_different_fingerprints(one, other):
    assert fingerprint(one) != fingerprint(other)


def test_a_possible_change_is_unsure_and_an_addition_is_not():
    assert relate("My meeting is at 3pm.", "My meeting is at 5pm.") == "unsure"
    assert relate("I work at Brill.", "I also work at Halden.") == "unrelated"


def test_related_statements_share_a_topic_and_different_pairs_do_not_replace_each_other():
    for older, newer in REPLACED + REPEATED:
        assert topic(older) & topic(newer)
    strangers = ["I keep bees.", "The ferry leaves at 6:10.", "My aunt moved to Perth.", "Never use tables."]
    for (older, newer), stranger in product(REPLACED, strangers):
        assert relate(older, stranger) != "replaces"
        assert relate(stranger, newer) != "replaces"


@pytest.mark.parametrize(
    ("passage", "older", "newer", "expected"),
    [
        ("Got it, your standup is at 9:00.", "Our standup is at 9:00.", "Standup moved to 10:30.", True),
        ("Noted: standup at 9am.", "Our standup is at 9:00.", "Standup moved to 10:30.", True),
        ("Standup went from 9:00 to 10:30.", "Our standup is at 9:00.", "Standup moved to 10:30.", False),
        ("The bakery opens at 9:00.", "Our standup is at 9:00.", "Standup moved to 10:30.", False),
        ("Since you live in Leeds, try the canal.", "I live in Leeds", "I moved to York", True),
        ("Leeds won on Saturday.", "I live in Leeds", "I moved to York", False),
        ("I'll sign off with Regards.", "Sign off with Regards", "Sign off with Cheers from now on.", True),
        ("With regards to your order, it shipped.", "Sign off with Regards", "Sign off with Cheers", False),
        ("You drink coffee, so try this.", "I drink coffee.", "I gave up coffee.", True),
        ("You no longer drink coffee.", "I drink coffee.", "I gave up coffee.", False),
        ("Coffee grows in Kenya.", "I drink coffee.", "I gave up coffee.", False),
    ],
)
def test_an_echo_of_the_old_value_is_recognised(passage, older, newer, expected):
    assert restates(passage, older, newer) is expected
