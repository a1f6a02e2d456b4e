import subprocess

from emberline.rpc import Tls


def self_signed(folder, name):
    certificate, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    subprocess.run(
        [*command.split(), "-subj", f"/CN={name}", "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    return Tls(certificate, key, certificate)
