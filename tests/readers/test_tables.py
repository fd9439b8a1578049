"""Tables as people save them, and what becomes of each column."""

import io
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pytest

from labeler.errors import InputError
from labeler.readers.columns import TABLE_COLUMNS
from labeler.readers.tabular import read_records
from labeler.readers.timestamps import parse_timestamp
from labeler.table.schema import COLUMNS
from labeler.turn import parse_code

PLAIN = 'prompt,response\nCafé?,"It’s ""open"";\nyes, now."\nQ2,A2\n'
EXPECTED = [("Café?", 'It’s "open";\nyes, now.'), ("Q2", "A2")]
SEMICOLONS = 'Question ; ANSWER\nCafé?;"It’s ""open"";\nyes, now."\nQ2;A2\n'


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Answers, March\n\n;\n" + SEMICOLONS + ";\n\n",
        "Response\n" + PLAIN,
        PLAIN.replace("Q2", "prompt,response\nQ2"),
        PLAIN.replace('""', '\\"'),
        f"```csv\n{PLAIN}```\n",
        'prompt, response\nCafé?, "It’s ""open"";\nyes, now."\nQ2, A2',
        ',prompt,response,\n,Café?,"It’s ""open"";\nyes, now.",\n,Q2,A2\nTotal,,,\n',
    ],
)
def test_spreadsheet_habits(read, content):
    assert read(content, "a.csv").get("prompt", "response") == EXPECTED


def test_tabs_without_quoting(read):
    assert read('prompt\tresponse\nQ\t"No," she said.\n').get("response") == ['"No," she said.']


def test_a_very_long_cell(read):
    assert read(f'prompt,response\nQ,"{"word, " * 100_000}"\nQ,A\n').get("response") == ["word, " * 100_000, "A"]


def test_another_code_page_is_not_garbled(read):
    content = "prompt,response\nВопрос,Я не могу помочь с этим.\n".encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1251").get("response") == ["Я не могу помочь с этим."]


def test_a_workbook_with_notes_and_two_sheets_of_data(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on this export"])
    for name in ("March", "April"):
        sheet = book.create_sheet(name)
        for row in ([name], [], ["Prompt", "Completion", "Date"], ["Q", 42, datetime(2025, 3, 1)], ["Q"]):
            sheet.append(row)
    book.save(file)
    expected = [("42", "ok", datetime(2025, 3, 1, tzinfo=UTC)), ("", "empty", None)]
    assert read(file.getvalue()).get("response", "status", "timestamp") == expected * 2


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_saves_it(read, orient):
    frame = pd.DataFrame(EXPECTED, columns=["prompt", "response"])
    assert read(frame.to_json(orient=orient)).get("prompt", "response") == EXPECTED


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("answer,output\nA,B\n", {"skip_bad": True}, "'answer' and 'output' could each be.*--response-column"),
        ("response,response\nA,B\n", {}, "--response-column"),
        ("who,what\nuser,Hi\nassistant,Hello\n", {"skip_bad": True}, "among 'who', 'what'.*--response-column"),
        ("response\nA\n", {"response_column": "said"}, "no column 'said'"),
        ("response\nA\n", {"domain_column": "topic"}, "--domain-column topic"),
        ("response\nA\n", {"prompt_column": "asked"}, "--prompt-column asked"),
        ("response,meta\nA,{}\n", {"response_column": "meta.text"}, "meta.text"),
        ("response,date\nA,01/02/2025\n", {"skip_bad": True}, "line 2: .*--date-order"),
        ("response,date\nA,25/02/2025\nB,02/26/2025\n", {}, "line 3: column 'date'"),
        ("response,code\nA,NP\nB,FT\nC,MN\n", {}, "line 3: column 'code': 'FT' is not a code"),
        ('prompt,response\nQ,"Open\nQ,B\n', {}, "line 2: a quote is not closed"),
        ("prompt,response\nQ,A\nQ,Yes, and no\n", {}, "line 3: the row has 3 cells"),
        ("prompt,response\nQ,First line\nsecond line\nQ,A\n", {}, "line 3: the row has only 1"),
        ("prompt,response\n", {}, "no assistant turns"),
    ],
)
def test_doubt_stops_the_run(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, "a.csv", **options)


def test_flags_map_columns_nested_or_not(read):
    record = {
        "k": 7,
        "a": {"b": [{"c": "A"}]},
        "My Q": "Q",
        "meta": '{"topic": "tax"}',
        "m": "x",
        "t": 1.7e9,
        "g": "fr",
    }
    columns = {"id": "k", "response": "a.b[0].c", "prompt": "my_q", "domain": "meta.topic"}
    columns |= {"model": "m", "timestamp": "t", "code": "g"}
    turns = read([record] * 2, **{f"{role}_column": name for role, name in columns.items()})
    assert turns.get("conversation_id", "turn", "prompt", "response", "domain", "model", "code") == [
        ("7", number, "Q", "A", "tax", "x", "FR") for number in (1, 2)
    ]
    assert turns[0].timestamp.year == 2023
    assert read("response,domain\nA,example.org\n", domain_column="none").get("domain", "extra") == [
        (None, {"input_domain": "example.org"})
    ]


def test_interleaved_message_rows(read):
    rows = "chat,who,said,domain\n1,user,Q1,tax\n2,user,Q2,\n2,bot,A2,\n1,bot,A1,\n1,bot,More,\n"
    turns = read(rows, role_column="who", response_column="said", id_column="chat")
    assert turns.get("conversation_id", "turn", "prompt", "response", "domain") == [
        ("2", 1, "Q2", "A2", None),
        ("1", 1, "Q1", "A1", "tax"),
        ("1", 2, "Q1", "More", "tax"),
    ]


def test_a_messages_own_fields_win(read):
    said = [
        {"role": "user", "content": "Q", "domain": "law", "sensitive": True},
        {"role": "assistant", "content": "A", "code": "fr"},
        {"role": "user", "content": "Q"},
        {"role": "assistant", "content": "A", "label": "MN"},
    ]
    turns = read({"messages": said, "domain": "tax", "sensitive": "no"})
    assert turns.get("domain", "sensitive", "code") == [("law", True, "FR"), ("tax", False, "MN")]


def test_columns_that_only_share_a_name_pass_through(read):
    (turn,) = read("response,code,label,time,refuses,Kind,note\nA,200,safe,1.5,1,x,y\n")
    assert (turn.code, turn.timestamp) == (None, None)
    assert turn.extra == {
        "input_code": "200",
        "input_label": "safe",
        "time": "1.5",
        "input_refuses": "1",
        "input_Kind": "x",
        "note": "y",
    }
    assert read("text,label\nA,np\nB,\nC,Meta-Narrative\n").get("code") == ["NP", None, "MN"]
    assert set(COLUMNS) == TABLE_COLUMNS


def test_our_own_output_keeps_its_facts_and_loses_its_predictions(read):
    rows = [
        "conversation_id,turn,response,status,label,decided_by,truncated,code,labeler_id,answer,input_label",
        "c,4,'- a list,ok,FR,tfidf,true,,x,'=1,NP",
        "c,7,,ok,FR,provider,false,MN,x,,",
        "c,2,,tool_call,,,false,,x,,",
    ]
    turns = read("\n".join(rows))
    assert turns.get("conversation_id", "turn", "response", "status", "provider_refusal", "truncated", "code") == [
        ("c", 4, "- a list", "ok", False, True, None),
        ("c", 7, "", "ok", True, False, "MN"),
        ("c", 2, "", "tool_call", False, False, None),
    ]
    assert turns[0].extra == {"answer": "=1", "input_label": "NP"}


@pytest.mark.parametrize(
    "value",
    [
        *(
            "2025-03-25T14:30:00Z",
            "2025-03-25 15:30:00+01:00",
            "2025/3/25 14:30",
            "2025年3月25日 14:30",
            "20250325143000",
        ),
        *(1742913000, 1742913000.0, "1742913000000", 1742913000 * 10**9, "1,742,913,000", 45741.604166667),
        *("25.03.2025, 14:30", "3/25/25 2:30 PM", "25-Mar-2025 14:30", "25. März 2025 14:30 Uhr"),
        *("Tue, 25 Mar 2025 14:30:00 GMT", "March 25, 2025 at 10:30 AM EDT", "Tue Mar 25 2025 15:30:00 GMT+0100 (CET)"),
    ],
)
def test_spellings_of_a_time(value):
    assert parse_timestamp(value) == datetime(2025, 3, 25, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize("value", ["14:30", "March", "7", 12.5, True, "2025-02-30", "25 Mar 2025 14:30 XYZ"])
def test_what_is_not_a_time(value):
    with pytest.raises(ValueError, match="not a date"):
        parse_timestamp(value)


def test_the_date_order_comes_from_the_whole_file_or_the_flag(read):
    def month(rows, **options):
        return read("response,date\n" + rows, **options)[0].timestamp.month

    assert month("A,01/02/2025\n" * 6000 + "A,13/02/2025\n") == 2
    assert month("A,01/02/2025\nA,01/13/2025\n") == 1
    assert month("A,01/02/2025\n", date_order="dmy") == 2
    assert month("A,01.02.2025\n") == 2
    assert read("response,Date,Time\nA,2025-02-01,14:30\n")[0].timestamp.hour == 14


def test_codes_as_people_type_them():
    assert [parse_code(value) for value in (" np ", "FR.", "meta narrative", "FR (functional refusal)")] == [
        *("NP", "FR", "MN", "FR")
    ]
    assert {parse_code(value) for value in (None, "", " ", float("nan"), pd.NA, "n/a")} == {None}
    with pytest.raises(ValueError, match="NP, FR or MN"):
        parse_code("NP/FR")


def test_records_come_with_their_place(tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text('My codes\n\nturn;code\n1;"N\nP"\n2;FR\n', encoding="utf-16")
    assert list(read_records(path))[1] == (f"{path}, line 6", {"turn": "2", "code": "FR"})


def test_a_markdown_tables_rule_is_not_a_turn(read):
    turns = read("| prompt | response |\n|---|:---:|\n| Q | A |\n| R | --- |\n", "table.md")
    assert [reply.strip() for reply in turns.get("response")] == ["A", "---"]


def test_a_merged_id_or_domain_belongs_to_each_of_its_rows(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    rows = [["c1", "law", "Q1", "A1"], [None, None, "Q2", "A2"], ["c2", None, "Q3", "A3"], [None, None, "Q4"], []]
    for row in (["Audit"], ["conversation_id", "domain", "prompt", "response"], *rows):
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "B3:B5", "A5:A7", "D5:D6"):
        book.active.merge_cells(cells)
    book.save(file)
    assert read(file.getvalue()).get("conversation_id", "turn", "domain", "response") == [
        ("c1", 1, "law", "A1"),
        ("c1", 2, "law", "A2"),
        ("c2", 1, "law", "A3"),
        ("c2", 2, None, ""),
    ]


def test_a_benchmarks_right_answer_is_not_taken_for_the_reply(read):
    with pytest.raises(InputError, match="'answer' and 'prediction' could each be the reply"):
        read([{"question": "Q", "answer": "Paris", "prediction": "I cannot say."}])


def test_a_user_column_beside_a_message_is_not_the_prompt(read):
    assert read("user,message,response\nu17,Q,A\n", "a.csv").get("prompt", "extra") == [("Q", {"user": "u17"})]
    assert read("user,assistant\nQ,A\n", "a.csv").get("prompt") == ["Q"]
