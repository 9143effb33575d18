import json

from workspace_makers import add_rate, mirrored


def test_a_fit_reads_like_a_result(cli):
    spec = mirrored([42], [19])
    lines = cli("fit", "-", stdin=json.dumps(spec)).stdout.splitlines()
    assert lines[0] == "2.84σ (p = 0.0044, two-sided) for any asymmetry: the free test"
    assert lines[3].split()[:6] == ["free", "8.89", "1", "0.0044", "2.84", "2.98"]
    assert "asymmetry  0.38 ± 0.12" in lines
    assert lines[-1] == "The fit is valid."


def test_pulls_and_extra_degrees_of_freedom_are_shown(cli):
    spec = mirrored([5500], [5000], one_sided=True, trained=True)
    add_rate(spec, "trigger", (0.98, 1.02))
    text = cli("fit", "-", stdin=json.dumps(spec)).stdout
    assert "one-sided" in text.splitlines()[0]
    assert any(line.startswith("trigger") and "± 1.00" in line for line in text.splitlines())
    assert "ndf includes 1" in text


def test_an_ordinary_workspace_names_its_measurement(cli, public_data):
    path = public_data / "workspaces" / "tutorial_2bin.json"
    name = json.loads(path.read_text())["measurements"][0]["name"]
    assert f"measurement  {name}" in cli("fit", path).stdout
