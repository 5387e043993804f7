//! Starts a compiler once and forks it for each call, as fuzzers do.
//!
//! Loading libLLVM and running its static initialisers is nine tenths of a small llc call.
//! `shim.rs`, preloaded, stops the program at `main` and forks on request. Whatever does not fit
//! gets `None` from [`spawn`], and starts the ordinary way.

mod protocol;
mod server;

use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustix::process::Pid;

use self::server::Server;
use super::{Command, Environment};

/// The one variable that differs between tests, and that no static initialiser reads.
const PER_TEST_VARIABLE: &str = "LIT_CURRENT_TESTCASE";
/// Tests that each change the environment must not each leave a server behind.
const MAX_POOLS: usize = 8;

/// A fork takes a small part of a call's time, so one server can keep this many cores busy.
const CORES_PER_SERVER: usize = 8;
/// How many calls in a row go to one server, so that a short run starts only one.
const CALLS_PER_TURN: usize = 4;

static POOLS: Mutex<Vec<Arc<Pool>>> = Mutex::new(Vec::new());

/// The servers of one executable in one environment, which is all that start-up depends on.
struct Pool {
    identity: Identity,
    env: Environment,
    /// Used in turn, and each started at its first turn. `None` if the program does not fit.
    servers: Vec<OnceLock<Option<Mutex<Server>>>>,
    turn: AtomicUsize,
}

/// Changes when a file is replaced or rewritten.
type Identity = (u64, u64, i64, i64);

fn identity(file: impl AsRef<std::path::Path>) -> Option<Identity> {
    let metadata = std::fs::metadata(file).ok()?;
    Some((metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

/// Forks a process for `command`. It is a child of ptxlit and leads a new process group.
pub(super) fn spawn(command: &Command, stdio: [BorrowedFd<'_>; 3]) -> Option<Pid> {
    // Limits can change how, and whether, a program loads.
    let request = server::request(command).filter(|_| command.limits.is_empty())?;
    let pool = pool(command)?;
    let turn = pool.turn.fetch_add(1, Ordering::Relaxed) / CALLS_PER_TURN % pool.servers.len();
    let start = || Server::start(command, &pool.env, pool.identity).map(Mutex::new);
    let server = pool.servers[turn].get_or_init(start).as_ref()?;
    server.lock().unwrap_or_else(PoisonError::into_inner).fork(&request, &command.cwd, stdio)
}

fn pool(command: &Command) -> Option<Arc<Pool>> {
    let identity = identity(&command.program)?;
    let env = || command.env.iter().filter(|(name, _)| *name != PER_TEST_VARIABLE);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pool) = pools.iter().find(|pool| pool.identity == identity && env().eq(&pool.env)) {
        return Some(pool.clone());
    }
    let steers_loader = env().any(|(name, value)| match name.to_str() {
        // A relative entry would depend on each call's working folder.
        Some("LD_LIBRARY_PATH") => std::env::split_paths(value).any(|folder| folder.is_relative()),
        _ => name.as_encoded_bytes().starts_with(b"LD_"),
    });
    if steers_loader || pools.len() == MAX_POOLS {
        return None;
    }
    let env = env().map(|(name, value)| (name.clone(), value.clone())).collect();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    pools.push(Arc::new(Pool {
        identity,
        env,
        servers: (0..cores.div_ceil(CORES_PER_SERVER)).map(|_| OnceLock::new()).collect(),
        turn: AtomicUsize::new(0),
    }));
    pools.last().cloned()
}

/// Ends every server. If ptxlit dies instead, each ends when its socket closes.
pub(super) fn shut_down() {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner).clear();
}
