//! Sends external runs through a scheduler, such as `srun -N1 -n1`.

use std::time::Duration;

use crate::{Command, Options, Pool, Result, Run};

/// `srun` cancels its job on SIGTERM, but cannot on SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// Makes one external run behind `pool.settings.launcher`. `command` is final: its flags are
/// added, and the files made for it lie under `pool.temp_dir()`.
pub(crate) fn launch(pool: &Pool, mut command: Command, options: Options) -> Result<Run> {
    command.argv.splice(..0, pool.settings.launcher.iter().cloned());
    pool.exec(&command, &Options { local: true, grace: Some(GRACE), ..options })
}
