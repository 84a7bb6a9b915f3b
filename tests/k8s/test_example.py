"""The main job, in the pod that deploy/examples/on-demand.yaml describes."""
from support import pods
from support.cli import flamecar, stacks


def test_tomcat_under_load_is_profiled_and_one_page_reaches_both_places(
        tomcat_image, start_pod, start_server, authority, tmp_path):
    server = start_server(tls=authority.context())
    tomcat = start_pod(pods.trust_authority(pods.example())).await_log("Server startup")
    page = f"http://{tomcat.status()['podIP']}:8080/orders.jsp?customer=42"
    start_pod(pods.manifest(app={"command": ["wrk", "-t1", "-c4", "-d1h", page]},
                            spec={"initContainers": None}))
    tomcat.exec("app", "bash", "-c", "exec 3<>/dev/tcp/localhost/8080; "
                "printf 'GET /orders.jsp?customer=1 HTTP/1.0\r\n\r\n' >&3; grep ' 200' <&3")

    result = tomcat.flamecar("record", "-d", 10, "-o", "html", "--upload", f"{server.url}/cpu.html",
                             text=False)
    assert server.objects["/cpu.html"].body == result.stdout
    (tmp_path / "cpu.html").write_bytes(result.stdout)
    profile = stacks(flamecar("convert", tmp_path / "cpu.html", "-o", "collapsed").stdout)
    assert any("orders_jsp._jspService" in frame for stack in profile for frame in stack)
