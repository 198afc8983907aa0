"""The OpenAPI document is true: its examples work, and generated requests get only the answers it lists."""

import os
import subprocess
import sys

from server_support import ok

# For a longer run, with every phase, set this variable.
SECONDS = os.environ.get("AFFINET_FUZZ_SECONDS")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_examples_work(server):
    paths = server.get("/openapi.json")["paths"]
    bodies = {path: body for path in paths if (body := paths[path].get("post", {}).get("requestBody"))}
    assert len(bodies) > 10
    for path, body in bodies.items():
        ok(server.client.post(path, json=body["content"]["application/json"]["example"]))


def test_schemathesis_finds_no_fault(server, tmp_path):
    size = ["--max-time", SECONDS] if SECONDS else ["--phases", "fuzzing", "--max-examples", "8"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *size]
    command += ["--header", f"Authorization: Bearer {server.key}", "--checks", CHECKS, "--seed", "0"]
    batches = server.recommender.info()["batches"]
    subprocess.run([*command, "--suppress-health-check", "all"], cwd=tmp_path, check=True)
    assert server.recommender.info()["batches"] > batches
