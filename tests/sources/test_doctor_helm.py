"""`doctor` names the Applications whose render the defaults change."""

from tests.support.tenants import HandFedPlane, application
from tideward.doctor.helm import changed_helm


def app(name, status=None, **tools):
    made = application(name, "default")
    made["spec"]["source"] |= tools
    return made | {"status": status or {}}


def test_each_changed_default_names_its_applications():
    secret = [{"kind": "Secret", "name": "db"}]
    same = {"parameters": [{"value": "$$5 ${ARGOCD_APP_NAME} $"}], "valueFiles": ["$config/a.yaml"]}
    plane = HandFedPlane(
        app("same", {"sourceType": "Helm"}, helm=same | {"kubeVersion": "v1.31.4"}),
        app("directory", {"sourceType": "Directory", "resources": secret}),
        app("dollar", helm={"parameters": [{"name": "a", "value": "pa$word9"}]}),
        app("suffix", helm={"kubeVersion": "1.31.4+acme"}),
        app("chart", {"sourceType": "Helm", "resources": secret}),
    )
    found = {name.rpartition("/")[2]: message for message, name in changed_helm(plane)}
    assert found.keys() == {"dollar", "suffix", "chart"}
    assert "`$`" in found["dollar"]
    assert "kubeVersion" in found["suffix"]
    assert "`lookup`" in found["chart"]
