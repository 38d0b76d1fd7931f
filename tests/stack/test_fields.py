"""What a sync leaves of an object that others wrote too."""

from tests.support.manifests import config_map, service

HEALING = {"selfHeal": True}


def test_fields_left_by_helm_or_an_edit_go_when_git_drops_them(stack):
    namespace = stack.new_namespace()
    declared = config_map(data={"kept": "1", "installed": "2", "edited": "3"})
    stack.apply(declared, namespace, manager="helm")
    app = stack.app({"settings.yaml": declared}, namespace=namespace)
    app.sync()
    edit = {"data": {"edited": "by hand", "added": "by hand"}}
    stack.patch("ConfigMap", "settings", edit, namespace, manager="kubectl-edit")

    app.push({"settings.yaml": config_map(data={"kept": "1"})})
    assert app.status["sync"]["status"] == "OutOfSync"
    app.sync()

    assert app.live("ConfigMap", "settings")["data"] == {"kept": "1", "added": "by hand"}
    app.wait()


def test_a_field_that_git_adopted_from_the_cluster_goes_when_git_drops_it(stack):
    app = stack.app({"settings.yaml": config_map(data={"a": "1"})})
    app.sync()
    stack.patch("ConfigMap", "settings", {"data": {"hotfix": "on"}}, app.namespace)
    for data in ({"a": "1", "hotfix": "on"}, {"a": "1"}):
        app.push({"settings.yaml": config_map(data=data)})
        app.sync()
        assert app.live("ConfigMap", "settings")["data"] == data


def test_self_heal_puts_back_a_port_whose_number_was_edited(stack):
    declared = service()
    declared["spec"]["ports"] = [{"name": "http", "port": 80}]
    app = stack.app({"service.yaml": declared}, automated=HEALING)
    app.wait()

    edit = [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]
    stack.patch("Service", "web", edit, app.namespace, manager="kubectl-edit")

    app.wait_until(lambda: [port["port"] for port in app.live("Service", "web")["spec"]["ports"]] == [80])
    app.wait()
