"""Calls one SDK as its own guide does: sdk.py FUNCTION URL [ARGUMENT...]"""

import contextlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor


def aws(url, service):
    import botocore.config
    import botocore.session

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    return botocore.session.get_session().create_client(
        service,
        region_name="eu-west-1",
        endpoint_url=url,
        aws_access_key_id="unused",
        aws_secret_access_key="unused",
        config=botocore.config.Config(retries={"mode": "standard"}),
    )


def describe(url):
    aws(url, "dynamodb").describe_table(TableName="orders")


def describe_twice(url):
    with contextlib.suppress(Exception):
        return describe(url)
    time.sleep(1)  # The signature changes with the second.
    describe(url)


def delete_then_describe(url):
    with contextlib.suppress(Exception):
        aws(url, "dynamodb").delete_table(TableName="orders")
    describe(url)


def run_task(url):
    aws(url, "ecs").run_task(taskDefinition="billing")


def blob(url):
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import storage

    client = storage.Client("shop", AnonymousCredentials(), client_options={"api_endpoint": url})
    return client.bucket("files").blob("report")


def download(url, size):
    assert len(blob(url).download_as_bytes(checksum=None)) == int(size)


def upload(url):
    blob(url).upload_from_string("total: 5", checksum=None, if_generation_match=0)


def grpc_call(url, *retried):
    import grpc

    policy = {
        "maxAttempts": 3,
        "initialBackoff": "0.01s",
        "maxBackoff": "0.1s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": retried,
    }
    config = json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": policy}]})
    address = url.removeprefix("http://")
    with grpc.insecure_channel(address, [("grpc.service_config", config)]) as channel:
        channel.unary_unary("/shop.Orders/Get")(b"7")


def grpc_serve():
    """Prints its port, and serves until stdin closes."""
    import grpc

    server = grpc.server(ThreadPoolExecutor(1))
    methods = {"Get": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("shop.Orders", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(None)


globals()[sys.argv[1]](*sys.argv[2:])
