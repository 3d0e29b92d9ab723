import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.readers.bif import read_bif
from pipeline.readers.counts import read_counts
from pipeline.readers.generators import generate
from pipeline.readers.graphs import read_graph
from pipeline.readers.joint_table import read_joint_table
from pipeline.readers.network import match
from pipeline.readers.sentences import read_lexicon, read_sentences
from pipeline.readers.uai import read_uai
from samplers import InputError
from samplers.lm.space import Space

LABELS = ["NA", "no", "007", "<5", "café", "12+", "Asy/Patch", "=1+1"]
seeds = st.integers(0, 10**6).map(np.random.default_rng)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def go(name, text):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(folder / name)

    return go


@st.composite
def saved_forms(draw):
    """A function that writes rows as some spreadsheet or person would."""
    separator, ending = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    mark, title, gaps, pad = (draw(st.booleans()) for _ in range(4))

    def form(rows):
        rows = [
            [f"{c:.4f}".replace(".", "," if separator == ";" else ".") if isinstance(c, float) else c for c in r]
            for r in rows
        ]
        rows = [[f" {cell} " for cell in rows[0]] if pad else rows[0], *rows[1:]]
        blank = [""] * len(rows[0])
        rows = [row for pair in zip(rows, [blank] * len(rows)) for row in pair] if gaps else rows
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator=ending).writerows(
            [["Survey, 2024", *blank[1:]], []] * title + rows
        )
        return "\ufeff" * mark + text.getvalue()

    return form


@given(seeds, saved_forms(), st.booleans())
def test_joint_tables(save, rng, form, as_matrix):
    first, second = (rng.permutation(LABELS)[: rng.integers(2, 5)].tolist() for _ in range(2))
    table = rng.integers(1, 900, (len(first), len(second))) / 8
    table[-1, -1] = 0
    rows = [
        ["chain", "sweep", "Count"],
        *([a, b, table[i, j]] for i, a in enumerate(first) for j, b in enumerate(second) if table[i, j]),
    ]
    if as_matrix:
        rows = [["", *second], *([label, *values] for label, values in zip(first, table))]
    network = read_joint_table(save("joint.csv", form(rows)))
    assert network.labels == [first, second]
    assert np.allclose(network.factors[0].table, table / table.max())


@given(seeds, saved_forms(), st.booleans())
def test_counts(save, rng, form, with_exposure):
    counts, exposures = rng.integers(0, 3000, 6), rng.integers(1, 900, 6) / 8
    rows = [["Exposure", "COUNT"], *zip(exposures.tolist(), counts.tolist())]
    found = read_counts(save("counts.csv", form([list(row[not with_exposure :]) for row in rows])))
    assert (found[0] == counts).all() and np.allclose(found[1], exposures if with_exposure else 1)


@given(saved_forms(), st.booleans())
def test_corpora_and_lexicons(save, form, with_id):
    sentences = ['He said, "no; never."', "NA", "=1+1 is café."]
    rows = [["id", "Text"], *enumerate(sentences)]
    assert read_sentences(save("corpus.csv", form([list(row[not with_id :]) for row in rows]))) == sentences
    assert read_lexicon(save("words.csv", form([["Word"], *([label] for label in LABELS)]))) == LABELS


def test_edge_columns_in_any_order_and_accents_in_any_form(save):
    names, graph = read_graph(save("edges.csv", "weight,Target,Source\n1,zoë,ann\n2,bob,zoe\u0308\n"))
    assert names == ["ann", "zoë", "bob"] and len(graph.edges) == 2


def test_plain_text_and_conllu(save):
    assert read_lexicon(save("words.txt", "\ufeffword\r\n\r\n no \r\n007\r\n")) == ["word", "no", "007"]
    assert read_sentences(save("a.conllu", "# id = 1\r\n# text = It  rains.\r\n1\tIt\r\n")) == ["It rains."]


@given(seeds, st.sampled_from(["edge", "edges", "col"]), st.booleans(), st.sampled_from([" ", "\t", ",", ";"]))
def test_graphs(save, rng, header, doubled, separator):
    edges = sorted({tuple(sorted(rng.permutation(9)[:2].tolist())) for _ in range(12)})
    listed = edges + [pair[::-1] for pair in edges] * doubled
    text = f"c a graph\r\n\r\np {header}  12 {len(listed)}\r\n" + "".join(
        f" e {u + 1}   {v + 1} \r\n\r\n" for u, v in listed
    )
    names, graph = read_graph(save("graph.col", text))
    assert names == [str(v) for v in range(1, 13)] and sorted(map(tuple, graph.edges.tolist())) == edges
    with pytest.raises(InputError):
        read_graph(save("cut.col", text[: rng.integers(len(text) - 14)]))
    people = [*LABELS, "Zoë"]
    text = f"# friends\nSource{separator}Target\n" + "".join(f"{people[u]}{separator}{people[v]}\n" for u, v in listed)
    names, graph = read_graph(save("graph.txt", text))
    assert {frozenset(names[v] for v in edge) for edge in graph.edges} == {
        frozenset(people[v] for v in e) for e in edges
    }


@given(seeds, st.booleans())
def test_networks(save, rng, as_rows):
    sizes = rng.integers(1, 4, 3).tolist()
    labels = [rng.permutation(LABELS)[:size].tolist() for size in sizes]
    tables = [rng.dirichlet(np.ones(size), shape).round(7) for size, shape in zip(sizes, [(), (), sizes[:2]])]

    def numbers(values):
        return ", ".join(map(str, np.ravel(values)))

    rows = "".join(
        f"({a}, {b}) {numbers(tables[2][i, j])};\n" for i, a in enumerate(labels[0]) for j, b in enumerate(labels[1])
    )
    bif = 'network "a net" { property x = {1} ; } // a comment\n/* and\n another */\n'
    bif += "".join(
        f'variable v{i} {{ type discrete[{len(x)}] {{{", ".join(x)}}}; property "a;b" ; }}\n'
        for i, x in enumerate(labels)
    )
    bif += "".join(f"probability (v{i}) {{ table {numbers(tables[i])}; }}\n" for i in (0, 1))
    bif += f"probability ( v2 | v0, v1 ) {{ {rows if as_rows else f'table {numbers(np.moveaxis(tables[2], 2, 0))};'} }}"
    uai = f"BAYES # a comment\n3\n{numbers(sizes)}\n3\n1 0\n1 1\n3 0 1 2\n" + "".join(
        f"{t.size} {numbers(t)}\n" for t in tables
    )
    uai = uai.replace(",", "")
    network = read_bif(save("net.bif.gz", gzip.compress(bif.encode())))
    assert network.labels == labels
    for factors in (network.factors, read_uai(save("net.uai", uai)).factors):
        assert [f.scope for f in factors] == [(0,), (1,), (0, 1, 2)]
        assert all(np.allclose(f.table, table, atol=1e-6) for f, table in zip(factors, tables))
    for reader, text in ((read_bif, bif[: rng.integers(len(bif))]), (read_uai, uai[: rng.integers(uai.rindex(" "))])):
        with pytest.raises(InputError):
            reader(save("cut", text))


@given(
    st.lists(
        st.sampled_from([*'{}()[];|,"\n\t 012-.', "e ", "p edge ", "variable a ", "table ", "MARKOV ", "count"]),
        max_size=30,
    )
)
def test_junk_gives_a_result_or_a_clear_error(save, parts):
    for reader in (read_bif, read_uai, read_graph, read_counts, read_joint_table, read_lexicon):
        try:
            assert reader(save("junk.csv", "".join(parts))) is not None
        except InputError as error:
            assert "\n" not in str(error)


@given(
    st.lists(st.sampled_from(["_", "_,", "it's", "“No”", "a_b", "3.5", "[MASK]"]), max_size=6),
    st.sampled_from(["", ".", " ?", "!"]),
)
def test_templates(items, mark):
    space = Space.of(None, "  ".join([*items, "_"]) + mark, ["x"])
    words = [item.replace("_", "x") if item[0] == "_" else item for item in items]
    assert space.sentences(1).tolist() == [[*words, "x" + (mark.strip() or ".")]]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_joint_table, "a,b,w\nx,y,-1\n", "line 2.*negative"),
        (read_joint_table, "a,b,w\nx,y,NaN\n", "line 2.*not a plain number"),
        (read_joint_table, "a,b,w\nx,y,1\nx,y,2\n", "already stand on line 2"),
        (read_joint_table, "weight,a,b\n0.5,0,1\n0.5,0,2\n", "last column"),
        (read_joint_table, "x,y,1\nx,z,2\n", "header"),
        (read_joint_table, "X/Y,a,b\nx,1,2\ny,3,4\n", "corner"),
        (read_joint_table, ",a,b,Total\nx,1,2,3\ny,3,4,7\n", "totals"),
        (read_joint_table, "a,b,w\né,y,1\n".encode("latin-1"), "UTF-8"),
        (read_counts, "count\n1\n2.5\n", "line 3.*whole"),
        (read_counts, 'count\n"1,000"\n7\n', "thousands"),
        (read_counts, "count;exposure\n1.000;2\n", "thousands"),
        (read_counts, "count\n1.000\n250\n", "thousands"),
        (read_counts, "count,exposre\n1,2\n", "exposre"),
        (read_counts, "year,count\n1990,\n", "missing"),
        (read_counts, "year,count\n1990,2\nTotal,2\n", "totals"),
        (read_graph, "p edge 3 2\ne 1 2\ne 3 3\n", "vertex 3 has a self-loop.*drop_self_loops"),
        (read_graph, "p edge 3 1\ne 1 2\nf 1 2 3\n", "line 3.*color lists"),
        (read_graph, "p band 3 1\ne 1 2 4\n", "p band"),
        (read_graph, "p edge 1000000000 1\ne 1 2\n", "limits"),
        (read_graph, "p edge 2 1\ne 1 3\n", "from 1 to 2"),
        (read_uai, "MARKOV 2 99999999 99999999 1 2 0 1", "limit"),
        (read_bif, "variable a { type discrete [2] {x, y}; } probability (a) { table 0.5 0.4; }", "sums to 0.9"),
        (read_lexicon, "my word list\ncat\n", "not one word"),
    ],
)
def test_refusals(save, reader, text, message):
    with pytest.raises(InputError, match=message):
        reader(save("bad.txt", text))


def test_evidence_finds_its_label():
    assert [match(typed, ["yes", "no"], "label") for typed in ("yes", "NO", True, False)] == [0, 1, 0, 1]
    assert [match(typed, ["TRUE", "1", "007", "2.50"], "label") for typed in (True, 1, 7, 2.5)] == [0, 1, 2, 3]
    for typed, labels in ((True, ["yes", "True"]), (7, ["7", "007"])):
        with pytest.raises(InputError, match="quotes"):
            match(typed, labels, "label")


def test_benchmark_graphs(data):
    known = {"myciel3": (11, 20), "queen5_5": (25, 160), "jean": (80, 254), "homer": (561, 1628), "r125.1": (125, 209)}
    for name, size in known.items():
        _, graph = read_graph(str(data / f"graphs/{name}.col"), drop_self_loops=True)
        assert (graph.vertices, len(graph.edges)) == size


def test_generated_graphs():
    for name, size in {"queen:5": (25, 160), "mycielski:4": (11, 20), "grid:2x3": (6, 7), "petersen": (10, 15)}.items():
        assert (generate(name)[1].vertices, len(generate(name)[1].edges)) == size
