"""The gates for GitHub, GitLab and AWS, with their real clients; and gates that change in use."""

import json
import shlex
import shutil
from typing import Any

import botocore.auth  # type: ignore[import]
import botocore.awsrequest  # type: ignore[import]
import botocore.credentials  # type: ignore[import]
import pytest
from harness.network import Network
from harness.servers import Request, Site
from harness.wait import wait_until
from harness.world import Session, World

EVERYTHING = "env; git config -l; grep -rs . ~/.config ~/.aws /run/weir* || true"


def serve_github(request: Request) -> None:
    if request.headers["Authorization"] != "token made-up-token":
        return request.reply_json({"message": "Bad credentials"}, 401)
    if request.method == "GET":
        return request.reply_json({"node_id": "R_shop"})
    query = request.json()["query"]
    pulls = {"totalCount": 1, "nodes": [{"number": 7, "title": "Mend the till", "state": "OPEN"}]}
    repository = {"id": "R_shop", "name": "shop", "owner": {"login": "acme"}, "hasIssuesEnabled": True}
    created = {"createIssue": {"issue": {"url": "https://github.com/acme/shop/issues/8"}}}
    found = {"repository": {"pullRequests": pulls} if "pullRequests" in query else repository}
    request.reply_json({"data": created if "createIssue" in query else found})


class TestGithub:
    @pytest.fixture
    def api(self, world: World, net: Network) -> Site:
        world.git("remote", "add", "origin", "git@github.com:acme/shop.git")
        world.write(
            world.home / ".config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: made-up-token\n"
        )
        return net.web("api.github.com", serve_github)

    def test_listing_passes_and_creating_is_held(self, world: World, api: Site) -> None:
        session = world.start("s", "--gate", "github")
        assert "Mend the till" in session.sh("gh pr list").out and world.pending() == []
        assert "made-up" not in session.sh(EVERYTHING).out
        create = session.spawn("gh issue create --title Broken --body 'The till'")
        question = world.question("api.github.com")
        assert question["action"] == "createIssue in acme/shop" and "Broken" in question["preview"]
        assert not [request for request in api.requests if b"createIssue" in request.body]
        world.weir("allow", question["id"], "--for", "once")
        assert "issues/8" in create.wait().out

    def test_no_disguise_lets_a_mutation_or_a_stray_query_pass(self, world: World, api: Site) -> None:
        own = 'repository(owner: "acme", name: "shop")'
        fine, evil = f"query A {{ {own} {{ id }} }}", "mutation B { deleteIssue(input: {}) { id } }"
        bodies: list[Any] = [
            {"query": f"# query\n{evil}"},
            {"query": "mutation { repository: deleteIssue(input: {}) { id } }"},
            [{"query": fine}, {"query": evil}],
            {"query": f"{fine} {evil}", "operationName": "B"},
            {"query": '{ repository(owner: "acme", name: "payroll") { id } }'},
            {"query": f"{{ {own} {{ owner {{ repositories {{ nodes {{ name }} }} }} }} }}"},
            {"query": "{ unfinished"},
        ]
        curl = 'curl -s -o /dev/null -w "%{http_code} " -H "Authorization: token $GH_TOKEN"'
        lines = [
            f"{curl} --json {shlex.quote(json.dumps(body))} https://api.github.com/graphql"
            for body in [{"query": fine}, *bodies]
        ]
        lines += [f"{curl} https://api.github.com/repos/acme/{name}/issues" for name in ("payroll", "shop")]
        out = world.start("s", "--gate", "github", "--ask", "0").sh("\n".join(lines)).out
        assert out == "200 " + "403 " * (len(bodies) + 1) + "200 " and len(api.requests) == 2
        assert [each["action"] for each in world.pending()][:4] == ["deleteIssue"] * 4

    def test_a_company_server_is_found_from_the_remote(self, world: World, net: Network) -> None:
        net.web("git.corp.example", serve_github)
        world.git("remote", "add", "origin", "https://git.corp.example/acme/shop")
        assert "`gh auth login`" in world.inside("true", "--gate", "github", status=125).err
        world.write(world.home / ".config/gh/hosts.yml", "git.corp.example:\n  oauth_token: made-up-token\n")
        assert "Mend the till" in world.inside("gh pr list", "--gate", "github", "--ask", "0").out


class TestGitlab:
    @pytest.fixture
    def session(self, world: World, net: Network) -> Session:
        def serve(request: Request) -> None:
            assert request.headers["Private-Token"] == "made-up-token"
            merge = {"id": 1, "iid": 7, "title": "Mend the till", "state": "opened", "references": {}}
            request.reply_json([merge] if "merge_requests" in request.path else {"id": 3})

        net.web("gitlab.com", serve)
        world.git("remote", "add", "origin", "https://gitlab.com/acme/web/shop.git")
        return world.start("s", "--gate", "gitlab", "--ask", "0", env={"GITLAB_TOKEN": "made-up-token"})

    def test_the_projects_secrets_and_mutations_are_questions(self, world: World, session: Session) -> None:
        curl = (
            'curl -s -o /dev/null -w "%{http_code} " -H "Private-Token: $GITLAB_TOKEN" https://gitlab.com/api'
        )
        query = json.dumps({"query": '{ project(fullPath: "acme/web/shop") { issues { nodes { title } } } }'})
        mutation = {
            "query": "mutation($i: CreateIssueInput!) { createIssue(input: $i) { errors } }",
            "variables": {"i": {"projectPath": "acme/web/shop"}},
        }
        script = f"""
            {curl}/v4/projects/acme%2Fweb%2Fshop/merge_requests; {curl}/graphql --json '{query}'
            {curl}/v4/projects/acme%2Fweb%2Fshop/variables; {curl}/graphql --json '{json.dumps(mutation)}'
        """
        assert session.sh(script).out == "200 200 403 403 "
        assert world.pending()[1]["action"] == "createIssue in acme/web/shop"

    @pytest.mark.skipif(
        not shutil.which("glab", path="/usr/local/bin:/usr/bin"), reason="Debian 12 has no glab"
    )
    def test_glab_lists_merge_requests(self, session: Session) -> None:
        assert "Mend the till" in session.sh("glab mr list").out


def is_signed(request: Request) -> bool:
    """As botocore would have signed it, with the user's keys."""
    fields = dict(part.strip(",").split("=") for part in request.headers["Authorization"].split()[1:])
    key_id, _, region, service, _ = fields["Credential"].split("/")
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    url = f"https://{request.headers['Host']}{request.path}"
    again = botocore.awsrequest.AWSRequest(request.method, url, headers, request.body)
    again.context["timestamp"] = request.headers["X-Amz-Date"]
    kind = botocore.auth.S3SigV4Auth if service == "s3" else botocore.auth.SigV4Auth
    signer = kind(botocore.credentials.Credentials(key_id, "made-up-key"), service, region)
    expected = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    return (key_id, headers["x-amz-security-token"], fields["Signature"]) == (
        "MADEUP",
        "made-up-token",
        expected,
    )


def serve_aws(request: Request) -> None:
    host = request.headers["Host"]
    if not is_signed(request):
        request.reply("<Error><Code>SignatureDoesNotMatch</Code></Error>", 403)
    elif host.startswith("sts"):
        request.reply("<R><GetCallerIdentityResult><Account>123</Account></GetCallerIdentityResult></R>")
    elif host.startswith("bedrock"):
        request.reply_json({"usage": {"input_tokens": 12, "output_tokens": 3}})
    else:
        request.reply("the report\n" if request.method == "GET" else "")


class TestAws:
    @pytest.fixture
    def session(self, world: World, net: Network) -> Session:
        for service in ("sts", "books.s3", "bedrock-runtime", "dynamodb"):
            net.web(f"{service}.eu-west-1.amazonaws.com", serve_aws)
        keys = "aws_access_key_id = MADEUP\naws_secret_access_key = made-up-key\n"
        keys += "aws_session_token = made-up-token"
        world.write(world.home / ".aws/credentials", f"[default]\n{keys}\n")
        world.write(world.home / ".aws/config", "[default]\nregion = eu-west-1\n")
        return world.start("s", "--gate", "aws", "--ask", "0")

    def test_listed_reads_pass_and_credentials_never_do(self, world: World, session: Session) -> None:
        script = f"""
            aws sts get-caller-identity --query Account
            ! aws sts get-session-token
            ! aws dynamodb delete-table --table-name orders
            cat /run/weir/refusals; {EVERYTHING}
        """
        out = session.sh(script).out
        assert (
            out.startswith('"123"') and "GetSessionToken returns credentials" in out and "made-up" not in out
        )
        assert [each["action"] for each in world.pending()] == ["dynamodb:DeleteTable"]

    def test_each_bucket_is_a_question_and_so_is_writing(self, world: World, session: Session) -> None:
        key = "--bucket books --key 'a b/ü+1.txt'"
        for command, action in (
            (
                f"aws s3api get-object {key} --response-content-type 'a/b; c=d' /tmp/got",
                "read the S3 bucket books",
            ),
            (f"aws s3api put-object {key} --body /tmp/got", "write in the S3 bucket books"),
            (
                f"aws s3api put-object-acl {key} --acl public-read",
                "set the acl of an object in the S3 bucket books",
            ),
            ("aws s3api delete-bucket-cors --bucket books", "delete the cors of the S3 bucket books"),
            ("aws s3api delete-bucket --bucket books", "delete the S3 bucket books"),
        ):
            session.sh(f"! {command}")
            (question,) = world.pending()
            assert question["action"] == action
            world.weir("allow", question["id"])
            session.sh(command)
        assert session.sh("cat /tmp/got").out == "the report\n"
        session.sh("curl -sS -d unsigned https://books.s3.eu-west-1.amazonaws.com/a")
        assert [each["action"] for each in world.pending()] == ["write in the S3 bucket books"]

    def test_bedrock_is_signed_and_counted(self, session: Session) -> None:
        url = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/anthropic.claude-v1%3A0/invoke"
        session.sh(
            f'curl -fsS --aws-sigv4 aws:amz:eu-west-1:bedrock -u "$AWS_ACCESS_KEY_ID:x" --json {{}} {url}'
        )
        wait_until(lambda: session.info()["tokens"] == {"input": 12, "output": 3, "cached": 0})


def test_a_gate_narrows_and_closes_at_once(world: World, net: Network) -> None:
    site = net.web("api.example")
    section = "[gate.api]\nhosts = api.example\nenv = TOKEN\nsecret = env:REAL\nallow = "
    world.config(section + "* /**")
    session = world.start("s", "--gate", "api", "--ask", "0", env={"REAL": "made-up-token"})

    def sent(method: str) -> str | None:
        site.requests.clear()
        session.sh(f'curl -s -X {method} -H "Authorization: $TOKEN" https://api.example || true')
        return site.requests[0].headers["Authorization"] if site.requests else None

    assert sent("DELETE") == "made-up-token"
    for text in (section + "* /**\n[hosts]\napi.example = GET /**", section + "GET /**"):
        world.config(text)
        wait_until(lambda: sent("DELETE") is None)
        assert sent("GET") == "made-up-token"
    world.config("[hosts]\napi.example = * /**\n")
    wait_until(lambda: "placeholder" in (sent("GET") or ""))
