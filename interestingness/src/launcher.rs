//! Sends external runs through a scheduler, such as `srun -N1 -n1`.
//!
//! The launcher starts this same program on a node, which supervises the run there and writes its
//! outcome to the shared folder. So limits apply to the run and not to its wait in the queue, and
//! the launcher's own exit status is never taken for the run's.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{self, Stream, Watch};
use crate::{Command, Ending, Error, Options, Pool, Result, Run, Settings, Sink};

/// The first argument of this program on a node. The second is the folder of the order.
const NODE_FLAG: &str = concat!("--llwhittle-node-", env!("CARGO_PKG_VERSION"));
const ORDER: &str = "order";
const OUTCOME: &str = "outcome";

/// `srun` cancels its job on SIGTERM, but cannot on SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
/// A job may be preempted, or its node may fail.
const ATTEMPTS: usize = 3;
/// How often a node looks whether its order still stands.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A scheduler that ends a job signals its processes one by one, all within this time.
const SIGNAL_SPREAD: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
struct Order {
    argv: Vec<OsString>,
    cwd: OsString,
    env: Vec<(OsString, OsString)>,
    watch: Watch,
    preserve_debug_environment: bool,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Ran(Run),
    NotStarted { program: OsString, reason: String },
}

/// Makes one external run behind `pool.settings.launcher`. `command` is final: its flags are
/// added, and the files made for it lie under `pool.temp_dir()`.
pub(crate) fn launch(pool: &Pool, command: Command, options: Options) -> Result<Run> {
    let cwd = std::path::absolute(command.cwd.as_deref().unwrap_or(Path::new(".")));
    let order = Order {
        argv: command.argv,
        cwd: cwd.map_err(Error::io("find the current folder"))?.into(),
        watch: pool.watch(&options),
        env: [command.env, options.env].concat(),
        preserve_debug_environment: pool.settings.preserve_debug_environment,
    };
    let program = pool.settings.worker.clone().map_or_else(std::env::current_exe, Ok);
    let program = program.map_err(Error::io("find this program's own path"))?;
    let unlimited = Options {
        cancel: options.cancel,
        grace: Some(GRACE),
        no_memory_limit: true,
        local: true,
        ..Options::default()
    };

    let mut complaint = String::new();
    for _ in 0..ATTEMPTS {
        let folder = place(&order, pool.temp_dir()).map_err(Error::io("write in --work-dir"))?;
        let mut launcher = Command::new(&pool.settings.launcher);
        launcher.argv.extend([program.clone().into(), NODE_FLAG.into(), folder.path().into()]);
        let launcher = match pool.exec(&launcher, &unlimited) {
            Ok(Run { ending: Ending::Cancelled, .. }) => return Ok(Run::ended(Ending::Cancelled)),
            Err(error @ Error::Spawn { .. }) => return Err(Error::Launcher(error.to_string())),
            launcher => launcher?,
        };
        let outcome = fs::read(folder.path().join(OUTCOME)).and_then(|it| protocol::decode(&it));
        match outcome.ok().filter(|_| launcher.success()) {
            Some(Outcome::Ran(run)) => return Ok(run),
            Some(Outcome::NotStarted { program, reason }) => {
                return Err(Error::Spawn { program: program.into(), reason });
            }
            None => complaint = explain(&launcher),
        }
    }
    Err(Error::Launcher(complaint))
}

/// Carries out one order and exits, if a launcher started this process for that.
pub(crate) fn serve_if_node(args: &[OsString]) {
    let [flag, folder] = args else { return };
    if flag == NODE_FLAG {
        let served = serve(Path::new(folder));
        if let Err(error) = &served {
            // This is the only way back to the user when the shared folder is out of reach.
            eprintln!("{error}");
        }
        std::process::exit(served.is_err().into());
    }
}

fn place(order: &Order, parent: &Path) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("launch-").tempdir_in(parent)?;
    fs::write(folder.path().join(ORDER), postcard::to_stdvec(order).map_err(io::Error::other)?)?;
    // NFS may hide another machine's new file for a minute, but not what it writes into ours.
    fs::write(folder.path().join(OUTCOME), "")?;
    Ok(folder)
}

fn explain(launcher: &Run) -> String {
    let ending = match launcher.ending {
        Ending::Exit(0) => "it returned before the job had run".into(),
        Ending::Exit(status) => format!("it exited with status {status}"),
        _ => "it was killed".into(),
    };
    format!("{ending}\n{}", launcher.printed()).trim_end().into()
}

fn serve(folder: &Path) -> io::Result<()> {
    let path = folder.join(ORDER);
    let order = fs::read(&path)
        .map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))?;
    let (settings, command, options) = protocol::decode::<Order>(&order)?.unpack(folder);

    // Not every launcher passes signals on, but an order vanishes with whoever placed it.
    let cancel = settings.cancel.clone();
    thread::spawn(move || {
        while !matches!(path.try_exists(), Ok(false)) {
            thread::sleep(HEARTBEAT);
        }
        cancel.cancel();
    });

    let outcome = match Pool::new(settings).and_then(|pool| pool.exec(&command, &options)) {
        Ok(Run { ending: Ending::Cancelled, .. }) => {
            return Err(io::Error::other("the order was withdrawn"));
        }
        Ok(run) => Outcome::Ran(run),
        Err(Error::Spawn { program, reason }) => {
            Outcome::NotStarted { program: program.into(), reason }
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    // If the scheduler killed the run, we are next, and must not pass that off as its result.
    if let Outcome::Ran(Run { ending, .. }) = &outcome
        && [libc::SIGTERM, libc::SIGKILL]
            .iter()
            .any(|&signal| [Ending::Signal(signal), Ending::Exit(128 + signal)].contains(ending))
    {
        thread::sleep(SIGNAL_SPREAD);
    }
    fs::write(folder.join(OUTCOME), postcard::to_stdvec(&outcome).map_err(io::Error::other)?)
}

impl Order {
    fn unpack(self, folder: &Path) -> (Settings, Command, Options) {
        let Watch {
            cpu_limit,
            wall_limit,
            memory_limit,
            dump_on_timeout,
            symbolize,
            observe,
            grace,
            streams,
        } = self.watch;
        let [stdout, stderr] = streams.map(|Stream { bound, log }| {
            log.map_or(Sink::Capture(bound), |path| Sink::File(path.into()))
        });
        let settings = Settings {
            memory_limit,
            preserve_debug_environment: self.preserve_debug_environment,
            work_dir: Some(folder.into()),
            ..Settings::default()
        };
        let command = Command { argv: self.argv, cwd: Some(self.cwd.into()), env: self.env };
        let options = Options {
            cpu_limit,
            wall_limit,
            dump_on_timeout,
            symbolize,
            observe,
            grace,
            stdout,
            stderr,
            ..Options::default()
        };
        (settings, command, options)
    }
}
