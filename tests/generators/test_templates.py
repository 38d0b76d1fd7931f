"""Both template languages, and `templatePatch`. Helm is the oracle for Go templates and Sprig."""

import base64
import json
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tideward import programs
from tideward.generators import gotemplate, patches, templates
from tideward.generators.errors import TemplateError
from tideward.generators.parameters import flatten, from_json
from tideward.generators.templates import Templates
from tideward.manifests import yaml as kubernetes_yaml

VALUES = {
    "name": "My_App.v2",
    "branch": "feature/Add-THING",
    "blank": "",
    "count": 3,
    "big": 1234567,
    "ratio": 0.25,
    "tiny": 0.00001,
    "yes": True,
    "no": False,
    "items": ["b", "a", "c", "a"],
    "numbers": [3, 1, 2],
    "nested": {"z": {"on": "yes", "port": 8080}, "a": [1, {"k": "v"}], "text": "one\ntwo", "version": "1.10"},
    "people": [{"name": "x", "age": 1}, {"name": "y", "age": 2}],
    "version": "v1.22.3-rc.1+b7",
    "odd": "a \"b\" <c> & 'd' é",
}
PIPELINES = r"""
eq (toString .missing) "<nil>" ; .missing | toJson ; .missing | eq "x" ; .missing | join ","
.missing | kindIs "invalid" ; eq .name nil ; eq (index .nested "q") "x" ; list .missing ; has "a" .missing
toYaml (dict "a" "it's: x" "b" "" "c" nil "d" (list)) ; "a|b" | replace "|" `||`
.name | lower ; .name | upper ; .branch | title ; .name | untitle ; .name | snakecase ; .name | kebabcase
.name | camelcase ; .name | swapcase ; .name | trunc 4 ; .name | trunc -2 ; .name | substr 1 4
.branch | abbrev 10 ; .branch | replace "/" "-" ; .branch | trimPrefix "feature/" ; .name | trimSuffix ".v2"
trimAll "M2" .name ; trim "  a " ; nospace .odd ; repeat 2 .name ; cat .name .count .yes ; initials .odd
.odd | quote ; .name | squote ; .count | quote ; .missing | quote | len ; .nested.text | indent 2
.nested.text | nindent 4 ; wrap 5 .odd ; plural "one" "many" 2 ; contains "App" .name ; hasPrefix "My" .name
hasSuffix "x" .name ; .odd | html ; .odd | urlquery ; .odd | js ; len .odd ; len .items ; len .nested
printf "%s-%03d-%v-%q" .name (int .count) .yes .odd ; printf "%.2f %d" .ratio .count ; print .count .ratio
printf "%5s|%-5s|%x" "a" "b" 255 ; println .name ; toString .big ; toStrings .numbers ; int .big
int64 "12" ; atoi "x" ; float64 "1.5" ; add .count 1 ; sub 1 .count ; mul .count 4 ; div 7 2 ; mod 7 .count
max 1 .count ; min 1 .count ; addf .ratio 1 ; floor 1.7 ; ceil 1.2 ; round 1.256 2 ; until 3
untilStep 0 6 2 ; seq 3 ; .blank | default "d" ; .missing | default "d" ; .no | default "d"
default "d" .name ; empty .items ; coalesce .blank .missing .name ; ternary "a" "b" .yes ; and .yes .name
or .blank .name ; not .missing ; eq .name "x" "My_App.v2" ; eq .missing "x" ; ne .missing "x" ; ne .name "x"
lt .count 4.0 ; ge "a" "b" ; eq (int .count) 3 ; all .yes .name ; any .no .blank ; index .items 1
index .nested "z" "port" ; index .nested "none" | default "d" ; index .people 1 "name" ; slice .items 1 3
first .items ; last .items ; rest .items ; initial .items ; reverse .items ; uniq .items ; sortAlpha .items
without .items "a" ; has "c" .items ; append .items "d" ; prepend .items "d" ; concat .items .numbers
compact (list "" "a") ; chunk 3 .items ; join "," .items ; join "-" .numbers ; splitList "/" .branch
(split "/" .branch)._1 ; splitn "-" 2 .branch ; dict "a" 1 "b" .items ; get .nested.z "on"
get .nested "none" ; hasKey .nested "z" ; keys .nested | sortAlpha ; pick .nested.z "on"
omit .nested.z "on" ; pluck "on" .nested.z ; dig "z" "port" 0 .nested ; dig "q" "r" "d" .nested
merge (dict "on" "x") .nested.z ; mergeOverwrite (dict "on" "x") .nested.z ; deepCopy .nested.a
deepEqual .items .items ; kindOf .count ; kindIs "slice" .items ; kindOf .nested ; typeOf .name
toJson .nested ; toJson .odd ; toRawJson .odd ; toPrettyJson .nested ; toJson .big ; toJson .missing
fromJson "{\"a\":1}" ; toYaml .nested ; toYaml .people ; toYaml .name ; toYaml .big ; toYaml .blank
toYaml .missing ; toYaml (dict) ; (fromYaml "a: {b: 1e6}").a.b ; fromYamlArray "[a, 2, on]" ; b64enc .odd
b64dec "aGk=" ; b32enc .name ; sha1sum .name ; sha256sum .name ; adler32sum .name ; base .branch
dir .branch ; ext .name ; clean "a/../b/" ; isAbs .branch ; regexMatch "^feat" .branch
regexFind "[A-Z]{2,}" .branch ; regexFindAll "[a-z]+" .branch -1
regexReplaceAll "(\\w+)/(.*)" .branch "${2}-$1" ; regexReplaceAllLiteral "\\W" .branch "$"
regexSplit "[/-]" .branch -1 ; regexMatch "(?i)thing$" .branch ; regexQuoteMeta .name
(semver .version).Minor ; (semver .version).Prerelease ; semverCompare ">=1.20.0-0" .version
semverCompare "^2" "1.2.3" ; (urlParse "https://h:1/p?q").host ; dateInZone "2006-01-02 15:04" 0 "UTC"
dateInZone "15:04 MST" 0 "Asia/Tokyo" ; toDate "2006-01-02" "2031-03-09" | date "Jan 2" ; duration "95"
len (randAlpha 5) ; len uuidv4 ; now | date "2006" | len ; encryptAES "k" "v" | decryptAES "k"
"""
EXPRESSIONS = [
    *(f"{{{{ .{name} }}}}" for name in VALUES),
    *(f"{{{{ {pipeline} }}}}" for line in PIPELINES.strip().splitlines() for pipeline in line.split(" ; ")),
    "{{ if .blank }}a{{ else if .count }}b{{ else }}c{{ end }}",
    "{{ with .nested.z }}{{ .port }}{{ $.name }}{{ end }}{{ with .missing }}a{{ else }}b{{ end }}",
    "{{ range $i, $p := .people }}{{ if $i }},{{ end }}{{ $p.name }}={{ $p.age }}{{ end }}",
    "{{ range $k, $v := .nested.z }}{{ $k }}:{{ $v }};{{ end }}{{ range .missing }}a{{ else }}none{{ end }}",
    '{{ range .items }}{{ if eq . "a" }}{{ continue }}{{ end }}{{ . }}{{ end }}',
    '{{ range .items }}{{ . }}{{ if eq . "c" }}{{ break }}{{ end }}{{ end }}',
    "a  {{- /* note */ -}}  b {{- 1 }} {{ `{{raw}}` }} {{ 'a' }} {{ 0x10 }} {{ 1e3 }}",
    '{{ $x := 1 }}{{ $x = add $x 1 }}{{ $x }}{{ $d := dict }}{{ $_ := set $d "k" "v" }}{{ $d }}',
    '{{ define "t" }}<{{ . }}>{{ end }}{{ template "t" .name }}',
]


async def render(text, parameters, go=True, **spec):
    return (await Templates({"goTemplate": go, **spec}).render(text, [parameters]))[0]


async def patch(text, parameters, go=True):
    return (await Templates({"goTemplate": go}).render_patch(text, [parameters]))[0]


async def test_go_templates_print_what_helm_prints(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: oracle, version: 1.0.0}")
    (tmp_path / "values.yaml").write_text(json.dumps({"data": VALUES, "expressions": EXPRESSIONS}))
    (tmp_path / "templates/out.yaml").write_text(
        "kind: Output\nprinted:\n{{- range .Values.expressions }}\n"
        "- {{ tpl . $.Values.data | b64enc | quote }}\n{{- end }}"
    )
    helm = subprocess.run([programs.locate("helm"), "template", tmp_path], capture_output=True, text=True)
    assert helm.returncode == 0, helm.stderr
    expected = [base64.b64decode(text).decode() for text in yaml.safe_load(helm.stdout)["printed"]]

    printed = await render(EXPRESSIONS, from_json(VALUES))

    assert dict(zip(EXPRESSIONS, printed, strict=True)) == dict(zip(EXPRESSIONS, expected, strict=True))
    scalars = {name: value for name, value in VALUES.items() if not isinstance(value, dict | list)}
    assert flatten(from_json(scalars)) == {name: expected[list(VALUES).index(name)] for name in scalars}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ normalize .b }}", "feature-a-long--name.x"),
        ("{{ slugify .b }}", "feature-a-long-name-x"),
        ("{{ .b | slugify 12 }}", "feature-a"),
        ("{{ .b | slugify 12 false }}", "feature-a-lo"),
        ("{{ .missing }}", "<no value for .missing>"),
        (
            '{{ index .metadata.labels "missing" }}|{{ index .metadata "missing" }}',
            '|<no value for index .metadata "missing">',
        ),
        ('{{ dig "metadata" "labels" "a" "none" . }} {{ toYaml .metadata.labels }}', "b a: b"),
    ],
)
async def test_what_helm_does_not_have(text, expected):
    assert (
        await render(text, {"b": "_Feature/A_long! name.x-", "metadata": {"labels": {"a": "b"}}}) == expected
    )


async def test_a_missing_label_is_empty_under_missingkey_zero():
    parameters = {"metadata": {"labels": {"a": "b"}}}
    text = "{{ .metadata.labels.a }}{{ .metadata.labels.missing }}"
    assert await render(text, parameters, goTemplateOptions=["missingkey=zero"]) == "b"


async def test_legacy_tags_are_replaced_once_or_left_as_written():
    parameters = {"a": "{{b}}", "b": "x", "list": ["y"]}
    tree = {"{{b}}": ["{{ a }}-{{b}}", "{{c}} {{list}} {{", 3, None]}
    assert await render(tree, parameters, go=False) == {"x": ["{{b}}-x", "{{c}} {{list}} {{", 3, None]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{{ env "HOME" }}', "env"),
        ('{{ expandenv "$HOME" }}', "expandenv"),
        ('{{ getHostByName "localhost" }}', "getHostByName"),
        ('{{ tpl "" . }}', "tpl"),
        ("{{ .a.upper }}", "not allowed"),
        ("{{ .a | }", r"'\{\{ .a \| \}'"),
        ("{{ .b }}", "missing key"),
        ('{{ fail "no way" }}', "no way"),
        ('{{ repeat 2000000 "x" }}', "budget"),
        ('{{ define "f" }}{{ template "f" }}{{ end }}{{ template "f" }}', "depth"),
        ('{{ repeat 900000000 "x" | len }}', "memory|repeat"),
    ],
)
async def test_what_a_template_may_not_do(text, message):
    with pytest.raises(TemplateError, match=message):
        await render(text, {"a": "x"}, goTemplateOptions=["missingkey=error"])


async def test_an_endless_template_is_stopped(monkeypatch):
    monkeypatch.setattr(templates, "_BATCH_SECONDS", 0.2)
    with pytest.raises(TemplateError, match="time limit"):
        await render("{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}", {"a": "x"})


def test_an_unknown_option_is_refused():
    with pytest.raises(TemplateError, match="missingkey=error"):
        Templates({"goTemplate": True, "goTemplateOptions": ["missingKey=error"]})


async def test_a_patch_can_still_build_structure():
    text = """
    prune: {{ .prune }}
    limit: {{ .limit -}}
    {{- /* {{ .not }} an action */}}
    {{- $files := .files }}
    {{- if $files }}
    files:
    {{- range $files }}
      - {{ . }}
    {{- end }}
    {{- end }}
    object: {{- toYaml .object | nindent 6 }}
    flow: {{ toJson .files }}
    snippet: {{ .snippet | nindent 6 }}
    {{ printf "%s: %s" "pair" (index .files 0) }}
    literal: {{ "[1, 2]" }}
    """
    parameters = {
        "prune": "true",
        "limit": 3.0,
        "files": ["a b.yaml"],
        "object": {"n": 1.0},
        "snippet": "k: v",
    }
    assert await patch(text, parameters) == {
        "prune": True,
        "limit": 3,
        "files": ["a b.yaml"],
        "object": {"n": 1},
        "flow": ["a b.yaml"],
        "snippet": {"k": "v"},
        "pair": "a b.yaml",
        "literal": [1, 2],
    }


PLACES = """
plain: x{{ .v }}
single: 'x{{ .v }}'
double: "x{{ .v }}"
flow: [x{{ .v }}]
formatted: {{ printf "x%s" .v }}
squoted: {{ print "x" .v | squote }}
quoted: {{ print "x" .v | quote }}
variable: {{ $v := .v }}x{{ $v }}
block: |-
  x{{ .v }}
"""
SYNTAX = st.lists(
    st.sampled_from([*"\n\r\t\"'\\#:,-[]{}&*!|> é\x85\u2028", ": ", "a", "\nspec: x", "---"])
).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(SYNTAX)
def test_a_parameter_stays_text_wherever_a_patch_prints_it(text):
    request = {"templates": [PLACES], "parameters": [{"v": text}], "missing_key": "default", "patch": True}
    [[(printed, held)]] = gotemplate.render_batch(request)
    parsed = patches.put_back(kubernetes_yaml.load(printed, source="patch"), held)
    places = ["plain", "single", "double", "formatted", "squoted", "quoted", "variable", "block"]
    assert parsed == dict.fromkeys(places, f"x{text}") | {"flow": [f"x{text}"]}


@pytest.mark.parametrize("value", ["null", "a\nb: c", "[a]", "*a", "' \""])
async def test_a_parameter_stays_text_as_a_whole_value(value):
    assert await patch("a: {{ .v }}", {"v": value}) == {"a": value}
    assert await patch("a: {{v}}", {"v": value}, go=False) == {"a": value}


async def test_indented_text_cannot_leave_its_block():
    assert await patch("a: |-{{ .v | nindent 2 }}", {"v": "x\ny\rb: c"}) == {"a": "x\ny\rb: c"}
