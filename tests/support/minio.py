"""A real S3 server on loopback. `make store-test` installs it."""
import base64
import os
import socket
import subprocess
import urllib.request

from support.cli import await_true
from support.jvm import TOOLS


class Minio:
    """Serves `folder`, with one bucket, "profiles", and a KMS key, "profiles-key"."""
    region = "eu-west-3"

    def __init__(self, folder):
        (folder / "profiles").mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = "127.0.0.1:%d" % probe.getsockname()[1]
        self.folder, self.url = folder, f"http://{self.address}"
        self.env = {"AWS_ENDPOINT_URL": self.url, "AWS_REGION": self.region,
                    "AWS_ACCESS_KEY_ID": "flamecar", "AWS_SECRET_ACCESS_KEY": "SECRET/minio+key"}
        self.start()

    def start(self):
        env = {"HOME": str(self.folder.parent), "PATH": os.environ["PATH"],
               "MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on",
               "MINIO_SITE_REGION": self.region, "MINIO_ROOT_USER": self.env["AWS_ACCESS_KEY_ID"],
               "MINIO_ROOT_PASSWORD": self.env["AWS_SECRET_ACCESS_KEY"],
               "MINIO_KMS_SECRET_KEY": "profiles-key:" + base64.b64encode(bytes(32)).decode()}
        self.process = subprocess.Popen([TOOLS / "minio/bin/minio", "server", "--quiet",
                                         "--address", self.address, self.folder], env=env)
        try:
            await_true(self.ready, 60, "MinIO")
        except BaseException:
            self.stop()
            raise

    def ready(self):
        assert self.process.poll() is None, "MinIO exited"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(self.url + "/minio/health/cluster"):
                return True
        except OSError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()

    def curl(self, path, *options):
        """Reads with another client than ours."""
        return subprocess.run(
            ["curl", "-sSf", "--noproxy", "*", "--aws-sigv4", f"aws:amz:{self.region}:s3", "-u",
             "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format(**self.env), "-H",
             "x-amz-content-sha256: UNSIGNED-PAYLOAD", *options, f"{self.url}/{path}"],
            check=True, capture_output=True).stdout
