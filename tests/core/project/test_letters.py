"""Letters: their fields, the handling of Word templates, the mail-merge sheet and the output directory."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pandas as pd
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from tests.tables import create_selection_project, read_sheet_frame, run_round

from triway.common.errors import InputError
from triway.project.selection import settings
from triway.project.selection.rounds import candidates, offers, workflow
from triway.project.selection.scores.store import Score
from triway.reports.letters import _create_blank_document, import_templates, write_letters, write_templates
from triway.reports.score_sheets import write_score_sheets
from triway.reports.word_template import WordTemplate
from triway.selection import Criterion
from triway.storage.records import OfferStatus
from triway.views.selection.letters import NumberField, get_optional_merge_columns

FIELDS = {
    "id": "A/01 &",
    "Project_title": "R&D <1>",
    "Interview": NumberField(18, "18"),
    "Address": "1 Elm Rd\r\nLeeds",
}
CRITERIA = Criterion("Test"), Criterion("Interview")
APPLICANTS = pd.DataFrame(
    {
        "ID": ["A1", "A2", "A3"],
        "First name": ["Ann", "Ben", "Cy"],
        "Last name": ["Lee", "Okoro", "Rao"],
        "Email": ["a@example.org", "b@example.org", "c@example.org"],
        "Address": ["1 Elm Road\nLeeds\nLS1 1AA", "2 Oak Road", "3 Ash Road"],
        "Test": [91, 70, 50],
        "Interview": [18, 12, 9],
        "Bonus": [2, None, 1],
        "Geschlecht": ["w", "m", "m"],
        "Convictions": ["Speeding", "Fraud", "Theft"],
    }
)


def build_document(*paragraphs):
    """Return a document with `paragraphs`, each of them plain text or the XML of a paragraph's content."""
    document = _create_blank_document()
    for content in paragraphs:
        if content.startswith("<w:"):
            document.add_paragraph()._p.extend(parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
        else:
            document.add_paragraph(content)
    return document


def to_bytes(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def render_document(document):
    return io.BytesIO(WordTemplate(to_bytes(document), "Accepted", FIELDS).render_document(FIELDS))


def read_text(file):
    return "\n".join(paragraph.text for paragraph in docx.Document(file).paragraphs)


def read_all_parts(file):
    with ZipFile(file) as archive:
        return "".join(name + archive.read(name).decode() for name in archive.namelist())


def format_run(text, tag="t", properties=""):
    return f'<w:r>{properties}<w:{tag} xml:space="preserve">{text}</w:{tag}></w:r>'


def format_word_field(instruction, result="«x»"):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>' for name in ("begin", "separate", "end"))
    instruction_runs = format_run(instruction[:4], "instrText") + format_run(instruction[4:], "instrText")
    return begin + instruction_runs + separate + format_run(result) + end


@pytest.fixture
def project(path):
    with create_selection_project(path, APPLICANTS, criteria=CRITERIA, places=1, rounds=1) as project:
        run_round(project)
        yield project


def set_template(project, text, label="Accepted"):
    build_document(text).save(path := project.path.with_name(f"{label}.docx"))
    import_templates(project, [path])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{% if Interview > 15 %}Strong{% endif %}", "Strong"),
        ('{% if Interview == "18" %}Same{% endif %}', "Same"),
        ("{{ Interview * 2 }} {{ Interview / 10 + 0.3 }} {{ Interview ** 2 }}", "36 2.1 324"),
        ('{{ "%.1f"|format(Interview) }} {{ "{:,.0f}".format(Interview * 100) }}', "18.0 1,800"),
        ("{{ Address }}", "1 Elm Rd\nLeeds"),
        ("{% for line in Address.splitlines() %}{{ loop.index }}:{{ line|upper }};{% endfor %}", "1:1 ELM RD;2:LEEDS;"),
        ("{{ id ~ ' ' ~ Project_title|replace('1', '2') }}", "A/01 & R&D <2>"),
        (format_run("{{ Inter") + format_run("view }}"), "18"),
        (format_word_field(" MERGEFIELD Project_title "), "R&D <1>"),
        (format_word_field(r'MERGEFIELD "project title" \* MERGEFORMAT'), "R&D <1>"),
        (f'<w:fldSimple w:instr=" MERGEFIELD Interview ">{format_run("«Interview»")}</w:fldSimple>', "18"),
        ("«Project_title» «bonjour»", "R&D <1> «bonjour»"),
        (format_word_field("PAGE", "1"), "1"),
    ],
)
def test_a_field_is_filled(content, expected):
    assert read_text(render_document(build_document(content))) == expected


@pytest.mark.parametrize("field", ["{{id}}", "%7b%7b%20id%20%7d%7d"])
def test_a_field_in_a_link_is_url_encoded(field):
    document = build_document("Reply")
    key = document.part.relate_to(f"https://example.org/?a=1&ref={field}", RELATIONSHIP_TYPE.HYPERLINK, True)
    assert (
        docx.Document(render_document(document)).part.rels[key].target_ref == "https://example.org/?a=1&ref=A/01%20%26"
    )


def add_part(document, name, xml):
    part = Part(PackURI(f"/word/{name}.xml"), "application/xml", xml.encode(), document.part.package)
    document.part.relate_to(part, f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{name}")
    return document


def test_fields_in_an_endnote_and_a_header_are_filled():
    run = format_run("Note {{ Interview }}")
    note = f"<w:endnotes {nsdecls('w')}><w:endnote><w:p>{run}</w:p></w:endnote></w:endnotes>"
    document = add_part(build_document("Dear"), "endnotes", note)
    document.sections[0].header.paragraphs[0].text = "Header {{ Interview }}"
    parts = read_all_parts(render_document(document))
    assert "Note 18" in parts
    assert "Header 18" in parts


def test_a_field_in_a_chart_is_refused():
    with pytest.raises(InputError, match=r"word/chart\.xml"):
        render_document(add_part(build_document("Dear"), "chart", "<chart>{{ id }}</chart>"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_word_field("MERGEFIELD Salary"), 'no field "Salary"'),
        (format_word_field("GREETINGLINE"), '"GREETINGLINE" cannot be filled in'),
        ("{% if Interview < 5 %}{{ nmae }}{% endif %}", 'no field "nmae"'),
        ("{{ 9**(9**9) }}", "too large"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too much"),
        ("{{ 'a' * 9999999999 }}", "too much"),
        ("{% set a = 'ab' %}" + "{% set a = a ~ a %}" * 50, "too much"),
        ("{% set a = [1] %}" + "{% set a = [a, a] %}" * 50, "too much"),
        ("{{ ('a' * 99999)|replace('a', 'b' * 99999) }}", "too much"),
        ("{{ '%9999999999d' % 1 }}", "too much"),
        ("{{ '{:9999999999}'.format(1) }}", "too much"),
        ("{{ 1|round(9999999999, 'ceil') }}", "too much"),
        ("{{ id.ljust(9999999999) }}", '"ljust" is not supported'),
        ("{% macro f() %}{{ f() }}{% endmacro %}", "are supported"),
        ("{{ id }}" * 501, "limit of 500"),
        ("{{ 1 / 0 }}", "division by zero"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_template_that_cannot_be_filled_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        render_document(build_document(content))


def test_a_template_that_unpacks_past_the_limit_is_refused():
    with ZipFile(buffer := io.BytesIO(to_bytes(build_document("Dear"))), "a", ZIP_DEFLATED) as archive:
        archive.writestr("word/large.xml", " " * 4_000_000)
    with pytest.raises(InputError, match="limit of 3 MB"):
        WordTemplate(buffer.getvalue(), "Accepted", FIELDS)


def test_comments_revisions_and_their_authors_are_removed():
    author = 'w:id="1" w:author="Secret Editor"'
    document = build_document(
        f"<w:pPr><w:rPr><w:del {author}/></w:rPr></w:pPr>{format_run('We ')}",
        f"<w:del {author}>{format_run('Secret regret', 'delText')}</w:del><w:ins {author}>{format_run('offer')}</w:ins>"
        + format_run(" you", properties=f"<w:rPr><w:b/><w:rPrChange {author}><w:rPr/></w:rPrChange></w:rPr>")
        + format_run("Secret hidden text", properties="<w:rPr><w:vanish/></w:rPr>"),
    )
    document.add_comment(document.paragraphs[1].runs, "Secret remark", "Secret Lawyer")
    document.core_properties.author = document.core_properties.last_modified_by = "Secret Author"
    letter = render_document(document)
    assert read_text(letter) == "We offer you"
    assert "Secret" not in read_all_parts(letter)
    assert "comment" not in read_all_parts(letter)


def test_a_letter_has_the_whole_name_the_address_as_typed_and_numbers_that_add(project, tmp_path):
    set_template(project, "{{ name }}|{{ Address }}|{{ Test + Interview }}")
    assert read_text(write_letters(project, tmp_path)[0]) == "Ann Lee|1 Elm Road\nLeeds\nLS1 1AA|109"


def test_a_letter_has_the_corrected_score(project, tmp_path):
    candidates.correct_score(project, 1, Score(0, "Interview", 19), "Typing error")
    set_template(project, "{{ Interview }}")
    assert read_text(write_letters(project, tmp_path)[0]) == "19"


def test_a_calculation_with_a_blank_names_the_candidate_and_keeps_the_earlier_letters(project, tmp_path):
    earlier = write_letters(project, directory := tmp_path / "letters")
    set_template(project, "{{ Bonus + 1 }}", "Rejected")
    with pytest.raises(InputError, match=r'"A2, Ben Okoro"\. They have a blank for "Bonus"'):
        write_letters(project, directory)
    assert set(directory.rglob("*.*")) == set(earlier)


def test_the_merge_sheet_has_only_contact_details_and_used_or_chosen_columns(project, tmp_path):
    def write_extra_headers():
        return list(read_sheet_frame(write_letters(project, tmp_path)[-1], "Letters"))[9:]

    assert write_extra_headers() == ["First_name", "Last_name", "Email", "Address"]
    set_template(project, '{% if Geschlecht == "w" %}Frau{% endif %}')
    settings.set_merge_columns(project, ["Test"])
    assert write_extra_headers() == ["First_name", "Last_name", "Email", "Address", "Test"]


def test_a_protected_column_is_not_offered_for_the_merge_sheet(project):
    assert "Geschlecht" not in get_optional_merge_columns(project.state)


def test_a_protected_merge_column_is_refused(project):
    with pytest.raises(InputError, match='"Geschlecht" is demographic'):
        settings.set_merge_columns(project, ["Geschlecht"])


def test_an_unknown_merge_column_is_refused(project):
    with pytest.raises(InputError, match='no column "Tset"'):
        settings.set_merge_columns(project, ["Tset"])


def test_earlier_letters_are_moved_and_other_files_stay(project, tmp_path):
    earlier = write_letters(project, directory := tmp_path / "letters")
    (unrelated := directory / "Accepted - notes.docx").touch()
    candidates.withdraw_candidate(project, 0)
    offers.offer_place(project)
    current = write_letters(project, directory)
    assert [path.stem for path in current[:2]] == ["Withdrawn - A1, Ann Lee", "Accepted - A2, Ben Okoro"]
    assert set(directory.glob("*.*")) == {*current, unrelated}
    assert {path.name for path in (directory / "Outdated").iterdir()} == {path.name for path in earlier}


def test_templates_are_saved_to_a_new_directory(project, tmp_path):
    write_templates(project.state, directory := tmp_path / "new" / "templates")
    assert len(list(directory.iterdir())) == 5


def test_a_long_project_title_gives_way_to_the_assessors_name(tmp_path):
    with create_selection_project(tmp_path / "Senior Finance Officer 2027 UK.triway") as project:
        paths = write_score_sheets(project, tmp_path, ["Reviewer Alexandra", "Reviewer Bo"])
    assert [path.stem for path in paths] == [
        "Senior Finance Office - Round 1 scores by Reviewer Alexandra",
        "Senior Finance Officer 2027 - Round 1 scores by Reviewer Bo",
    ]


def test_an_accepted_offer_is_acknowledged_while_its_round_is_reopened(path):
    with create_selection_project(path, APPLICANTS, 2, criteria=CRITERIA, rounds=2, accept_from=2) as project:
        run_round(project)
        run_round(project)
        offers.record_offers(project, [0], OfferStatus.ACCEPTED)
        first, second = map(read_letter_text, write_letters(project, path.parent / "before")[:2])
        assert "Thank you for accepting our offer. We will write" in first
        assert "Please reply" not in first
        assert "Please reply to say whether you accept. We will then write" in second
        workflow.reopen_round(project, "Appeal")
        first, second = map(read_letter_text, write_letters(project, path.parent / "after")[:2])
        assert "Thank you for accepting our offer" in first
        assert "still being considered" in second


def read_letter_text(path):
    return " ".join(paragraph.text for paragraph in docx.Document(path).paragraphs)
