//! ptxlit's exit statuses.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Success = 0,
    /// A test or gate failed.
    Failure = 1,
    /// Bad usage, bad configuration or no tests found.
    Usage = 2,
}
