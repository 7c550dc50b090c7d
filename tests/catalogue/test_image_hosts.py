"""Nights of `extract` on a catalogue whose images are on a loopback host."""

from tests.image_host import serve_images
from tests.nights import InProcessCluster, Marketplace, encode_image


def test_only_replaced_images_are_read_again_although_signatures_change(tmp_path, caplog):
    caplog.set_level("INFO")
    marketplace = Marketplace(str(tmp_path), InProcessCluster())
    with serve_images() as host:
        other_url = host.url.replace("127.0.0.1", "localhost")

        def run_night(signature):
            query = f"Expires=1&Signature={signature}"
            host.routes = {f"/{name}?{query}": route for name, route in routes.items()}
            cell = ";".join(f"{host.url}/{name}?{query}" for name in (*routes, "gone.jpg"))
            marketplace.export("m.csv", f"1,{other_url}/other.jpg,{cell}", "商品ID,主图,详情图")
            return marketplace.extract("m.csv", image_hosts=["127.0.0.1"])

        routes = {"same.jpg": encode_image("甲"), "replaced.jpg": encode_image("乙")}
        routes["no-validator.jpg"] = lambda handler: handler.send_reply(200, encode_image("丙"))
        assert run_night("SECRET1").engine_reads == 3
        routes["replaced.jpg"] = encode_image("丁")
        assert run_night("SECRET2").engine_reads == 1
    assert host.download_count == 3
    assert marketplace.get_images() == {
        "same.jpg": "甲",
        "replaced.jpg": "丁",
        "no-validator.jpg": "丙",
        "gone.jpg": "not_found",
        "other.jpg": "host_not_allowed",
    }
    assert "SECRET" not in caplog.text + str(marketplace.query("FROM images, listings"))
