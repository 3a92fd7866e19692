"""Shows that the tests have teeth: takes out each rule of docs/design.md, and expects a failure."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build/mutants"
# A mutant costs a compilation, and its check fails within a few seeds. So nothing is optimized.
PRESET = "quick"
SECONDS_UNTIL_HUNG = 600

# A program that the build makes, and its arguments.
Check = tuple[str, ...]


def tests(pattern: str) -> Check:
    return ("shoal_tests", f"--gtest_filter={pattern}", "--gtest_fail_fast")


PROGRAM_SEEDS = ("shoal_sim", "--seeds", "2000", "--only", "program")
TASK_SEEDS = ("shoal_sim", "--seeds", "2000", "--only", "epochs")
STREAM_SEEDS = ("shoal_sim", "--seeds", "4000", "--only", "stream")
ANY_CHECK = (PROGRAM_SEEDS, TASK_SEEDS, tests("*"))


@dataclass(frozen=True)
class Mutant:
    name: str
    rule: str
    path: str
    original: str
    broken: str
    # One of these must fail. They are tried in order, so the cheapest come first.
    caught_by: Sequence[Check] = ANY_CHECK


MUTANTS = (
    Mutant(
        "rule-1",
        "an epoch ends by the live ledgers, not by the snapshots' own",
        "master/checkpoint/checkpointer.cc",
        "= std::move(checkpoint);",
        "= std::move(checkpoint); auto& live = *commit.record.mutable_checkpoint();"
        "live.set_version(job_.progress.version);"
        "*live.mutable_ledger() = job_.progress.ledger.ToProto();",
        [tests("*.AnEpochEndsOnlyWith*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-2-ownership",
        "a ps ignores ownership numbers",
        "ps/held_partition.h",
        "number_ == ownership &&",
        "ownership != 0 &&",
        # The simulator needs some thousands of seeds to meet such a request.
        [tests("HostTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-2-thaw",
        "a new number does not thaw a partition",
        "ps/held_partition.cc",
        "Reported::FOLLOWING : Reported::SERVING;",
        "Reported::FOLLOWING : std::min(state_, Reported::FROZEN);",
        [tests("HostTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-3",
        "a sync job restores only what it lost",
        "master/placement/recovery.cc",
        "if (rolls_back) {",
        "if (false) {",
        [tests("PlacementTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-4",
        "staged lanes stay behind",
        "lib/store/partition.cc",
        "kind == SnapshotKind::kCopy",
        "false",
        [tests("FeedTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-5",
        "an increment builds on any parent",
        "ps/held_partition.cc",
        "parent->second != last_snapshot_ ||",
        "",
        [tests("HostTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-6",
        "steps do not wait for pins",
        "master/coordinator.cc",
        "!job_.IsPinning()",
        "true",
        [tests("*.NoStepIsCommittedUntil*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-7",
        "a commit record may replace another",
        "lib/checkpoint/record_file.cc",
        "IfExists::kFail",
        "IfExists::kReplace",
        [tests("OutputTest.*"), *ANY_CHECK],
    ),
    Mutant(
        "rule-7-doubt",
        "a master whose commit failed passes over its successor's numbers too",
        "master/checkpoint/commit.cc",
        "all[0].incarnation() == commit_record.incarnation()",
        "true",
        [tests("CoordinatorTest.*")],
    ),
    Mutant(
        "lost-files",
        "a checkpoint counts though files that it builds on are gone",
        "master/checkpoint/commit.cc",
        "if (commit.checks_files)",
        "if (commit.checks_files && false)",
        [tests("CoordinatorTest.*")],
    ),
    Mutant(
        "unchanged",
        "a partition that only a program has written to counts as unchanged",
        "ps/held_partition.cc",
        "version(), partition_->variables().sequence()}",
        "version(), 0}",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-1",
        "a staged write counts with any entry, not only with its own",
        "lib/variables/variable_store.cc",
        "staged_.find(entry.write().client());\n"
        "  if (staged != staged_.end() && staged->second.id().number() == entry.write().number())",
        "staged_.contains(entry.write().client()) ? staged_.find(entry.write().client())"
        " : staged_.begin(); if (staged != staged_.end())",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-2-own",
        "a client gets no receipt for its write",
        "master/workload/program/journal.cc",
        "GiveReceipt(entry.write());",
        "",
        [PROGRAM_SEEDS, tests("*.AWriteWhoseAnswerIsLost*")],
    ),
    Mutant(
        "journal-2-callers",
        "a model server's callers get no receipts",
        "master/workload/program/journal.cc",
        "commit.on_behalf_of()) GiveReceipt(id);",
        "commit.on_behalf_of()) (void)id;",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-3",
        "a partition counts versions of its own",
        "lib/variables/variable_store.cc",
        "if (!step.aside()) ++version_;",
        "++version_;",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-4",
        "entries are not held back while the partitions pin",
        "master/workload/program/program.cc",
        "job_.IsPinning()",
        "false",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-5-roll-back",
        "a program's job restores only what it lost",
        "master/placement/recovery.cc",
        "policy.has_journal && any_unclaimed",
        "policy.has_journal && any_unclaimed && is_inherited_",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-5-era",
        "a question from an old era is answered",
        "master/workload/program/program_service.cc",
        "question.era() != era_)\n",
        "false)\n",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-6-eras",
        "a journal is put together from copies of several eras",
        "master/placement/claims.cc",
        "era == 0 || era != first.era()",
        "era == 0",
        [tests("InheritedJournalTest.*")],
    ),
    Mutant(
        "journal-6-receipts",
        "a new master lacks the receipts of the last one's writes",
        "lib/variables/journal_state.cc",
        "(*state.mutable_receipts())[client] = one;",
        "(void)one;",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "journal-6-claims",
        "a ps claims a partition while it may still obey the old master",
        "master/placement/claims.cc",
        "ps.report.incarnation() >= bounds.incarnation &&",
        "",
        [tests("InheritedJournalTest.*")],
    ),
    Mutant(
        "journal-6-restore",
        "a new master adopts the partitions that a program has given up",
        "master/workload/program/program.cc",
        "snapshot.set_ownership(ownership);",
        "snapshot.set_ownership(std::min(ownership, snapshot.ownership()));",
        [tests("*.WhatARestoreHasGivenUp*")],
    ),
    Mutant(
        "copies-log",
        "what changes while a snapshot is sent is not logged",
        "ps/feed.h",
        "if (!has_begun()) return;",
        "if (!is_in_step()) return;",
        [TASK_SEEDS],
    ),
    Mutant(
        "copies-base",
        "an owner that has been copied writes an increment next",
        "ps/held_partition.cc",
        "    last_snapshot_.clear();\n",
        "",
        [tests("FeedTest.*")],
    ),
    Mutant(
        "copies-1",
        "an owner runs any distance ahead of its followers",
        "ps/host_requests.cc",
        "if (!pushes.empty() && held.has_feeds())",
        "if (false)",
        [tests("FeedTest.*")],
    ),
    Mutant(
        "copies-2",
        "a step is committed before the followers have it",
        "master/placement/placement.cc",
        "!slot.awaits_followers &&",
        "",
        [TASK_SEEDS, tests("TwoCopiesTest.*")],
    ),
    Mutant(
        "copies-3-write",
        "a write is answered before the followers have it",
        "ps/host_requests.cc",
        "are_copied = false;",
        "",
        [PROGRAM_SEEDS, tests("FeedTest.*")],
    ),
    Mutant(
        "copies-3-entry",
        "the master forgets an entry that a follower lacks",
        "master/placement/placement.cc",
        " - copy->unconfirmed_entries()",
        "",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "copies-3-missing",
        "a copy leaves out a write that it has missed",
        "ps/held_partition.cc",
        "if (variables.LacksWriteOf(entry))",
        "if (false)",
        [tests("FeedTest.*")],
    ),
    Mutant(
        "copies-4",
        "a follower pins however far it lags",
        "ps/held_partition.cc",
        "partition_->version() >= save.version() &&",
        "",
        [TASK_SEEDS, tests("FeedTest.*")],
    ),
    Mutant(
        "copies-5",
        "roles are swapped while changes are on their way",
        "master/placement/mover.cc",
        "std::ranges::none_of(copy->feeds(), &pb::PsReport::Partition::Feed::is_behind)",
        "true",
        [TASK_SEEDS, tests("PlacementTest.*")],
    ),
    Mutant(
        "copies-6",
        "an owner that hangs loses its follower",
        "master/placement/placement.cc",
        "owner->heard < follower.moved_at",
        "context.now < follower.moved_at",
        [tests("TwoCopiesTest.*")],
    ),
    Mutant(
        "copies-7",
        "a follower's copy changes after it was claimed",
        "ps/host_feeds.cc",
        "if (!serving_) break;",
        "",
        [tests("FeedTest.*")],
    ),
    Mutant(
        "copies-8",
        "a program reads from an owner that has been replaced",
        "sdk/client/session.cc",
        "share.set_followed(job_state_.followed());",
        "",
        [tests("*.AReplacedOwner*")],
    ),
    Mutant(
        "stream-1-position",
        "a portion is committed without moving the source's position past its files",
        "master/workload/stream/stream.cc",
        "item.records_before + ingested.file_records(i)",
        "int64_t{0}",
        [STREAM_SEEDS],
    ),
    Mutant(
        "stream-2-saved",
        "a portion is forgotten once it is trained, rather than saved",
        "master/workload/stream/stream.cc",
        "next.checkpoint().ledger().finished_below();",
        "job_.progress.ledger.finished_below();",
        [STREAM_SEEDS],
    ),
    Mutant(
        "stream-2-fall-back",
        "a stream that falls back to an earlier checkpoint does not regain its portions",
        "lib/checkpoint/resume.cc",
        "stream.mutable_portions()->Swap(&all);",
        "",
        [STREAM_SEEDS],
    ),
    Mutant(
        "stream-3-sweep",
        "a checkpoint's commit deletes portions that are still in the making",
        "lib/checkpoint/retention.cc",
        "*serial < newest.stream().portions_from()",
        "true",
        [STREAM_SEEDS],
    ),
    Mutant(
        "stream-gate-fall",
        "the gate takes the steady fall of a loss for a course that jumps",
        "master/workload/stream/gate.cc",
        "std::min(Median(steps), Median(without_fall))",
        "Median(steps)",
        [tests("GateTest.*")],
    ),
    Mutant(
        "stream-gate-swing",
        "the gate takes a young model's overshooting for bad data",
        "master/workload/stream/gate.cc",
        "const double swing = Swing();",
        "const double swing = 0 * Swing();",
        [tests("GateTest.*")],
    ),
    Mutant(
        "stream-7-ids",
        "a portion's ids are forgotten with the portion",
        "master/workload/stream/stream.cc",
        "if (portion.has_ids())",
        "if (portion.is_skipped())",
        [STREAM_SEEDS],
    ),
    Mutant(
        "stream-7-rollback",
        "a rollback keeps the ids of the model that it gives up, which lack evicted ones",
        "lib/checkpoint/rollback.cc",
        "*current.mutable_id_files() = kept.id_files();",
        "",
        [tests("RollbackTest.*")],
    ),
    Mutant(
        "stream-4-ownership",
        "a new master adopts partitions from before a rollback",
        "lib/checkpoint/rollback.cc",
        "snapshot.set_ownership(serial);",
        "snapshot.set_ownership(std::min(serial, snapshot.ownership()));",
        [tests("RollbackTest.*"), STREAM_SEEDS],
    ),
    Mutant(
        "stream-4-era",
        "a server builds on what it held before a rollback",
        "serve/web/live_partition.cc",
        "state.era != era",
        "era < 0",
        [tests("LivePartitionTest.*")],
    ),
    Mutant(
        "stream-5-erasures",
        "a merged increment leaves out the rows that were deleted",
        "lib/checkpoint/snapshot_merge.cc",
        "!run_.has_base()) chunk.add_erased(key);",
        "false) chunk.add_erased(key);",
        [tests("LivePartitionTest.*")],
    ),
    Mutant(
        "stream-6-withdrawn",
        "a failure to read a task that was withdrawn fails the job",
        "master/coordinator.cc",
        "failure.has_assignment() &&",
        "false &&",
        [tests("CoordinatorTest.AFailureOfFiles*")],
    ),
    Mutant(
        "stream-fall-back-deposed",
        "a deposed master takes what its successor has swept for damage",
        "lib/checkpoint/resume.cc",
        "return output.Overtaken();",
        "return NoneLeft(output, damage);",
        [tests("FallBackTest.*")],
    ),
    Mutant(
        "stream-fall-back-again",
        "a stream cannot fall back again after a commit that only seemed to fail",
        "lib/checkpoint/resume.cc",
        "earlier.checkpoint().era() <",
        "earlier.checkpoint().era() !=",
        [tests("FallBackTest.*")],
    ),
    Mutant(
        "stream-steps",
        "a partition stages a stream's batch whatever it was computed from",
        "lib/store/partition.cc",
        "pulled_version != version_ || !is_due",
        "gradient.place == nullptr && (pulled_version != version_ || !is_due)",
        [STREAM_SEEDS],
    ),
    Mutant(
        "barrier",
        "a barrier waits for nobody",
        "master/workload/program/rendezvous.cc",
        "if (worker.counts()) counted",
        "if (worker.counts() && worker.collective) counted",
        [PROGRAM_SEEDS],
    ),
    Mutant(
        "token-grpc",
        "any token opens a gRPC stream",
        "lib/net/rpc_server.cc",
        "!Presents({shown->second.data(), shown->second.size()}, options.token)",
        "options.token.empty()",
        [tests("RpcTest.RefusesAWrongToken*")],
    ),
    Mutant(
        "token-shared-memory",
        "any token opens a stream through shared memory",
        "lib/net/shared_memory_server.cc",
        "!Presents(greeting->authorization, options_.token)",
        "options_.token.empty()",
        [tests("RpcSharedMemoryTest.AWrongToken*")],
    ),
    Mutant(
        "token-rest",
        "any token may change a job",
        "lib/net/access.cc",
        "Presents(request.authorization, token_)",
        "!request.authorization.empty()",
        [tests("AccessTest.*")],
    ),
    Mutant(
        "tls-client",
        "a gRPC server asks for no certificate",
        "lib/net/rpc_server.cc",
        "GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY",
        "GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE",
        [tests("RpcTlsTest.*")],
    ),
    Mutant(
        "tls-server",
        "a gRPC client trusts any server",
        "lib/net/rpc_client.cc",
        "return grpc::SslCredentials(",
        "namespace x = grpc::experimental; x::TlsChannelCredentialsOptions lax;"
        "lax.set_certificate_provider(std::make_shared<x::StaticDataCertificateProvider>("
        "tls->authority, std::vector<x::IdentityKeyCertPair>{{tls->key, tls->certificate}}));"
        "lax.watch_root_certs(); lax.watch_identity_key_cert_pairs();"
        "lax.set_verify_server_certs(false);"
        "if (!tls->key.empty()) { return x::TlsCredentials(lax); } return grpc::SslCredentials(",
        [tests("RpcTlsTest.*")],
    ),
    Mutant(
        "tls-https",
        "the command line's HTTP client trusts any server",
        "lib/net/cpprest_client.cc",
        "config.set_max_redirects(0);",
        "config.set_max_redirects(0); config.set_validate_certificates(false);",
        [tests("*HttpClientTest.*")],
    ),
    Mutant(
        "tls-curl",
        "the operator's HTTP client trusts any server",
        "lib/net/curl_client.cc",
        'set(CURLOPT_PROXY, "");',
        'set(CURLOPT_PROXY, ""); set(CURLOPT_SSL_VERIFYPEER, 0L);',
        [tests("*HttpClientTest.*")],
    ),
    Mutant(
        "token-exposed",
        "under TLS, the token is taken from the network in the clear",
        "lib/net/access.cc",
        "needs_token && request.is_exposed",
        "false",
        [tests("AccessTest.*")],
    ),
    Mutant(
        "results-order",
        "tasks' results are summed as they come",
        "master/workload/in_order.h",
        "waiting_[task] = result;",
        "waiting_[task * 0 + next_] = result;",
        [tests("InTaskOrderTest.*")],
    ),
    Mutant(
        "lost-scores",
        "an evaluation goes on without a file of scores",
        "master/workload/epochs/evaluation.cc",
        "is_lost_ || result.lacks_scores()",
        "false",
        [TASK_SEEDS],
    ),
    Mutant(
        "pull-memory",
        "a push takes its keys from whichever pull came last",
        "ps/pull_memory.h",
        "request.pulled_in() == number_ &&",
        "",
        [tests("HostTest.*")],
    ),
    Mutant(
        "pull-memory-rows",
        "a row is taken to be where its pull found it",
        "lib/rows/table.h",
        "&& KeyAt(earlier[i]) == keys[i] ?",
        "?",
        [tests("TableTest.*")],
    ),
    Mutant(
        "dropout-seed",
        "what is dropped depends on what a worker has done before",
        "worker/batch_runner.cc",
        "batch.seed = SubSeed(train.seed(), gradient.batch.index);",
        "static uint64_t so_far = 0; batch.seed = ++so_far;",
        [TASK_SEEDS],
    ),
)


def outdated(mutants: Sequence[Mutant], root: Path = ROOT) -> list[str]:
    """Says which mutants no longer fit the sources."""
    return [
        f"{mutant.name}: {mutant.path} no longer has exactly one {mutant.original!r}"
        for mutant in mutants
        if not (root / mutant.path).exists()
        or (root / mutant.path).read_text().count(mutant.original) != 1
    ]


def copy_sources(mutant: Mutant | None) -> None:
    """Brings the copy up to date. A file that stays the same keeps its time, and is not rebuilt."""
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listed, cwd=ROOT, text=True).splitlines()
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        content = (ROOT / name).read_bytes()
        if mutant and name == mutant.path:
            content = content.replace(mutant.original.encode(), mutant.broken.encode())
        copy = COPY / name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod((ROOT / name).stat().st_mode)
    # The build takes every source that it finds.
    for source in [path.relative_to(COPY) for path in COPY.rglob("*.cc")]:
        if source.parts[0] != "build" and not (ROOT / source).exists():
            (COPY / source).unlink()


def cmake(*arguments: str) -> None:
    done = subprocess.run(["cmake", *arguments], cwd=COPY, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)


def configure() -> None:
    copy_sources(None)
    # At the same place in the copy, Arrow gives the same commands, which ccache may know already.
    arrow = COPY / "build/arrow"
    if not arrow.is_symlink():
        arrow.parent.mkdir(exist_ok=True)
        arrow.symlink_to(ROOT / "build/arrow")
    if not (COPY / "build" / PRESET / "build.ninja").exists():
        cmake("--preset", PRESET)


def failure_of(check: Check) -> tuple[Check, str] | None:
    """If the check fails: the smallest part of it that does, and what it says."""
    program, *arguments = check
    cmake("--build", "--preset", PRESET, "--target", program)
    command = [f"build/{PRESET}/{program}", *arguments]
    try:
        done = subprocess.run(
            command, cwd=COPY, capture_output=True, text=True, timeout=SECONDS_UNTIL_HUNG
        )
    except subprocess.TimeoutExpired:
        return check, "it hangs"
    if done.returncode == 0:
        return None
    if seed := re.search(r"Replay it with: \S+ --first (\d+)", done.stdout):
        why = re.search(r"^Seed \d+ fails.*", done.stdout, re.M)
        return (program, "--first", seed[1]), why[0] if why else f"Seed {seed[1]} crashes"
    if test := re.search(r"\[  FAILED  \] ([\w/]+\.[\w/]+)", done.stdout):
        return tests(test[1]), f"{test[1]} fails"
    return check, f"{program} crashes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the mutants whose names begin with these")
    parser.add_argument("--check", action="store_true", help="only see that they fit the sources")
    options = parser.parse_args()
    chosen = [one for one in MUTANTS if one.name.startswith(tuple(options.names) or "")]
    if not chosen:
        parser.error(f"the mutants are {', '.join(one.name for one in MUTANTS)}")
    if problems := outdated(chosen):
        sys.exit("\n".join(problems))
    if options.check:
        return 0

    configure()
    survivors = 0
    failed: set[Check] = set()
    for mutant in chosen:
        copy_sources(mutant)
        failure = next(filter(None, map(failure_of, mutant.caught_by)), None)
        print(f"{mutant.name}: {mutant.rule}")
        print("   ", failure[1] if failure else "NOTHING FAILS", flush=True)
        if failure:
            failed.add(failure[0])
        else:
            survivors += 1

    # A failure is the mutant's doing only if the same check passes without it.
    copy_sources(None)
    if failures := [failure[1] for failure in map(failure_of, sorted(failed)) if failure]:
        sys.exit(f"These fail with no rule taken out: {failures}")
    return survivors


if __name__ == "__main__":
    sys.exit(main())
