"""Certificates as a user's own authority would issue them."""

import subprocess

FILES = ("ca.crt", "tls.key", "tls.crt")


def issue(folder, name="shoal-job", uses="serverAuth,clientAuth"):
    def request(*arguments):
        new = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        subprocess.run(
            ["openssl", "req", *new, *arguments], cwd=folder, check=True, capture_output=True
        )

    folder.mkdir()
    request("-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.crt")
    request(
        *("-subj", "/CN=job", "-keyout", "tls.key", "-out", "tls.crt"),
        *("-CA", "ca.crt", "-CAkey", "ca.key"),
        *("-addext", f"subjectAltName=DNS:{name}", "-addext", f"extendedKeyUsage={uses}"),
    )
    return folder
