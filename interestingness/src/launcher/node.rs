//! The part of a launched run that happens on the node.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{self, Stream, Watch};
use crate::{Command, Ending, Error, Options, Pool, Run, Settings, Sink, usable_memory};

/// The first argument of this program on a node. The second is the folder of the order.
pub(super) const NODE_FLAG: &str = concat!("--llwhittle-node-", env!("CARGO_PKG_VERSION"));
pub(super) const ORDER: &str = "order";
pub(super) const STARTED: &str = "started";
pub(super) const OUTCOME: &str = "outcome";

/// How often a node looks whether its order still stands.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A scheduler that ends a job signals its processes one by one, all within this time.
const SIGNAL_SPREAD: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub watch: Watch,
    pub preserve_debug_environment: bool,
    pub takes_node_memory: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    Ran(Run),
    NotStarted { program: OsString, reason: String },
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

fn serve(folder: &Path) -> io::Result<()> {
    let path = folder.join(ORDER);
    let order = fs::read(&path)
        .map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))?;
    let (settings, command, options) = protocol::decode::<Order>(&order)?.unpack(folder);
    fs::write(folder.join(STARTED), "yes")?;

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
            ..
        } = self.watch;
        let [stdout, stderr] = streams.map(|Stream { bound, log }| {
            log.map_or(Sink::Capture(bound), |path| Sink::File(path.into()))
        });
        // The rest of the step's memory is for this process and the page cache.
        let of_node = || usable_memory().map(|usable| usable / 10 * 9);
        let settings = Settings {
            memory_limit: memory_limit
                .and_then(|given| if self.takes_node_memory { of_node() } else { Some(given) }),
            preserve_debug_environment: self.preserve_debug_environment,
            work_dir: Some(folder.into()),
            ..Settings::default()
        };
        let command = Command { env: self.env, ..Command::new(self.argv).in_dir(self.cwd) };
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
