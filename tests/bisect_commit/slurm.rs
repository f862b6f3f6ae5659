//! `--launcher 'srun …'` on a real one-node Slurm, whose daemons each test starts on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::common::{
    Background, Expect, Folder, announced_process, assert_contains, built, stderr, wait_until,
};
use crate::repository::Repo;

const SRUN: &str = "--json --work-dir work --launcher 'srun -N1 -n1 --exact'";

struct Slurm {
    _daemons: [Background; 2],
    config: PathBuf,
    folder: Folder,
}

impl Slurm {
    fn start() -> Self {
        let folder = Folder::new();
        let root = folder.root().display();
        let sockets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller_port, node_port] = sockets.map(|it| it.local_addr().unwrap().port());
        let host = folder.line("hostname -s").text();
        let host = host.trim();
        // The daemons bind to whatever the host's name resolves to, and they check no credentials.
        let addresses = std::net::ToSocketAddrs::to_socket_addrs(&(host, 0)).unwrap();
        assert!(addresses.into_iter().all(|it| it.ip().is_loopback()), "{host} is not loopback");
        let config = folder.root().join("slurm.conf");
        let settings = format!(
            "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={root}
SlurmdSpoolDir={root}
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=400
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=1000
PartitionName=all Nodes=node Default=YES State=UP
"
        );
        fs::write(&config, settings).unwrap();
        let daemons = ["/usr/sbin/slurmctld", "/usr/sbin/slurmd"].map(|daemon| {
            assert!(fs::exists(daemon).unwrap(), "install slurmctld, slurmd and slurm-client");
            Background::start(Command::new(daemon).arg("-D").env("SLURM_CONF", &config))
        });
        let slurm = Self { _daemons: daemons, config, folder };
        wait_until("Slurm's node is idle", || slurm.ask("sinfo -h -o %T").trim() == "idle");
        slurm
    }

    fn ask(&self, words: &str) -> String {
        let output = self.with(self.folder.argv(&["sh", "-c", words])).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn with(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", &self.config);
        command
    }

    fn wait_for_queue(&self, states: &str) {
        wait_until(&format!("the queue is `{states}`"), || self.ask("squeue -h -o %T") == states);
    }
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn builds_and_crashes_run_as_slurm_jobs() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(12, 7));
    let words = format!(
        "--repo repo --good c0 --bad c11 -j 2 {SRUN} --build 'test $SLURM_JOB_ID && sh build.sh' \
         x.ll -- build/bin/opt -disable-output"
    );
    let report = slurm.with(repo.bisect(&words)).json();
    assert_eq!(report["first_bad"], repo.hash(7));
    assert_eq!(report["failure"]["kind"], "crash");
    slurm.wait_for_queue("");

    let mut refused = repo.search("--work-dir work --launcher 'srun -p none' --test has-bug.sh");
    refused.env("SLURM_CONF", &slurm.config).says(1, "invalid partition");
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn time_in_the_queue_is_no_hang() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(2, 1));
    slurm.ask("scontrol update PartitionName=all State=DOWN");
    let words = format!("--repo repo --good c0 --bad c1 --timeout 500ms {SRUN} --test has-bug.sh");
    let mut search = slurm.with(repo.bisect(&words));
    let search = search.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    slurm.wait_for_queue("PENDING\n");
    // Longer than the timeout and its wall-clock backstop.
    std::thread::sleep(std::time::Duration::from_secs(5));
    slurm.ask("scontrol update PartitionName=all State=UP");
    let output = search.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    assert_contains(stderr(&output), "has waited in the launcher's queue");
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn a_partition_that_takes_no_jobs_is_waited_for() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(2, 1));
    slurm.ask("scontrol update PartitionName=all State=DRAIN");
    let mut search = slurm.with(repo.search(&format!("{SRUN} --test has-bug.sh")));
    let log = fs::File::create(repo.path("log")).unwrap();
    let mut search = Background(search.stdout(Stdio::null()).stderr(log).spawn().unwrap());
    wait_until("it is refused", || repo.read("log").contains("inactive or drain"));
    slurm.ask("scontrol update PartitionName=all State=UP");
    assert!(search.0.wait().unwrap().success(), "{}", repo.read("log"));
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn a_step_that_is_killed_for_memory_is_that_commits_verdict() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(3, 1));
    let hog = "grep -qx 1 number && (head -c 150M /dev/zero; sleep 60) | tail";
    repo.script("hog.sh", &format!("{hog}\ntest -e lib/bug"));
    let words = "--json --work-dir work --launcher 'srun -n1 --mem=80' --timeout 1m --test hog.sh";
    let report = slurm.with(repo.search(words)).json();
    assert_contains(&report["skipped"][0]["reason"], "memory");
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn steps_share_one_allocation() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(2, 1));
    // Neither end's test ends until the other has started.
    let meet = "touch ~/met$(cat number); until [ -e ~/met0 -a -e ~/met1 ]; do sleep 0.1; done";
    repo.script("meet.sh", &format!("{meet}\ntest -e lib/bug"));
    let words = format!("--repo repo --good c0 --bad c1 -j2 --timeout 20 {SRUN} --test meet.sh");
    let mut salloc = slurm.with(repo.line("salloc -n2"));
    salloc.arg(built().join("bisect-commit")).args(shlex::split(&words).unwrap());
    assert_eq!(salloc.json()["first_bad"], repo.hash(1));
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn a_job_that_slurm_cancels_is_run_again() {
    let (slurm, repo) = (Slurm::start(), Repo::linear(2, 1));
    let stall = r#"test -e "$STALLED" || { echo $$ > "$STALLED"; exec sleep 600; }"#;
    repo.script("stall.sh", &format!("{stall}\ntest -e lib/bug"));
    let mut search = slurm.with(repo.search(&format!("{SRUN} --test stall.sh")));
    search.env("STALLED", repo.path("stalled")).stdout(Stdio::null()).stderr(Stdio::piped());
    let search = search.spawn().unwrap();
    announced_process(&repo.path("stalled"));
    slurm.ask("scancel --partition all");
    let output = search.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn interrupting_cancels_running_and_waiting_jobs() {
    let slurm = Slurm::start();
    for signal in [Signal::INT, Signal::KILL] {
        let repo = Repo::linear(2, 1);
        repo.script("stall.sh", "echo $$ > \"$STALLED\"; exec sleep 600");
        // Each job takes the whole node, so one of the two waits.
        let words = "--repo repo --good c0 --bad c1 -j 2 --work-dir work --launcher 'srun -n1 -c2' \
                     --test stall.sh";
        let mut search = slurm.with(repo.bisect(words));
        let mut search = Background::start(search.env("STALLED", repo.path("stalled")));
        let sleeper = announced_process(&repo.path("stalled"));
        slurm.wait_for_queue("PENDING\nRUNNING\n");
        search.stop(signal);
        slurm.wait_for_queue("");
        wait_until("the test is killed", || !sleeper.exists());
    }
}

#[test]
#[ignore = "starts Slurm, which needs root"]
fn reduce_runs_every_test_as_a_slurm_job() {
    let kept = "define i32 @kept(i32 %x) {\n  %y = udiv i32 %x, 7\n  ret i32 %y\n}\n";
    let input = format!("{kept}define void @dropped() {{\n  ret void\n}}\n");
    let script = "echo \"job=$SLURM_JOB_ID\" >> jobs; grep -q udiv \"$1\"";
    let (slurm, folder) = (Slurm::start(), Folder::with_script(input, script));
    let report =
        slurm.with(folder.line(&format!("reduce in.ll -j 2 --test test.sh {SRUN}"))).json();

    assert_eq!(report["after"]["functions"], 1);
    assert!(folder.read("reduced.ll").contains("udiv"));
    let jobs = folder.read("jobs");
    assert!(jobs.lines().count() > 1 && jobs.lines().all(|job| job != "job="), "{jobs}");
    slurm.wait_for_queue("");
    assert_eq!(fs::read_dir(folder.path("work")).unwrap().count(), 0);
}
