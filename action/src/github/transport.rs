//! Requests through octocrab, each with a time limit, and what their failures mean.

use crate::context::Context;
use crate::runner;
use anyhow::{Context as _, Result};
use http::{HeaderMap, Method, StatusCode, Uri};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};
use tokio::runtime::Runtime;

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// The wait after a rate limit that names no time, as GitHub asks.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
/// The longest wait that is worth holding the job for.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Why a request failed, in the kinds that decide whether to try again.
#[derive(Debug)]
pub enum Fault {
    /// The token may not do this, or the thread is locked.
    Refused(String),
    NotFound(String),
    RateLimited(Duration),
    /// The server answered with an error of its own.
    Server(String),
    /// The request may have been carried out, or may yet be.
    NoAnswer(String),
    Other(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::RateLimited(wait) => {
                write!(out, "GitHub's rate limit asks for a wait of {} s", wait.as_secs())
            }
            Self::Refused(said)
            | Self::NotFound(said)
            | Self::Server(said)
            | Self::NoAnswer(said)
            | Self::Other(said) => out.write_str(said),
        }
    }
}

impl std::error::Error for Fault {}

/// A blocking client for one repository.
pub struct GitHub {
    client: Octocrab,
    runtime: Runtime,
    /// The path of the API's URL: `/api/v3` on Enterprise Server.
    prefix: String,
    repository: String,
    timeout: Duration,
}

/// A response, read to its end.
pub(super) struct Answer {
    headers: HeaderMap,
    body: String,
}

impl GitHub {
    pub fn new(context: &Context, timeout_seconds: u32) -> Result<Self> {
        let token = context.token.clone().context("no comment: GITHUB_TOKEN is not set")?;
        let url: Uri = context.api_url.parse().context("GITHUB_API_URL is not a URL")?;
        let (scheme, host) = url.scheme().zip(url.authority()).context("GITHUB_API_URL is not a URL")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let http = http_client().context("no comment: could not set up HTTPS")?;
        let client = runtime.block_on(async {
            let builder = Octocrab::builder().base_uri(format!("{scheme}://{host}"))?;
            builder.personal_token(token).build_with_reqwest(http)
        })?;
        let prefix = url.path().trim_end_matches('/').to_owned();
        Ok(Self {
            client,
            runtime,
            prefix,
            repository: context.repository.clone(),
            timeout: Duration::from_secs(timeout_seconds.into()),
        })
    }

    pub(super) fn route(&self, rest: &str) -> String {
        format!("{}/repos/{}/{rest}", self.prefix, self.repository)
    }

    pub(super) fn graphql_route(&self) -> String {
        format!("{}/graphql", self.prefix.trim_end_matches("/v3"))
    }

    pub(super) fn get(&self, route: &str) -> Result<Answer, Fault> {
        self.send(Method::GET, route, None::<&()>)
    }

    pub(super) fn send(
        &self,
        method: Method,
        route: &str,
        body: Option<&impl Serialize>,
    ) -> Result<Answer, Fault> {
        let what = format!("{method} {route}");
        let request = http::Request::builder()
            .method(method)
            .uri(route)
            .header("accept", "application/vnd.github+json");
        let request = self
            .client
            .build_request(request, body)
            .map_err(|_| Fault::Other(format!("{what} is not a valid request")))?;
        let exchange = async {
            let response = self.client.execute(request).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            let body = self.client.body_to_string(response).await?;
            Ok::<_, octocrab::Error>((status, Answer { headers, body }))
        };
        match self.runtime.block_on(async { tokio::time::timeout(self.timeout, exchange).await }) {
            Ok(Ok((status, answer))) if status.is_success() => Ok(answer),
            Ok(Ok((status, answer))) => Err(answer.fault(status, &what)),
            Ok(Err(error)) => Err(Fault::NoAnswer(format!("{what}: {}", root_cause(error)))),
            Err(_) => Err(Fault::NoAnswer(format!("{what} got no answer in {} s", self.timeout.as_secs()))),
        }
    }

    /// Repeats a whole piece of work, which must itself find out what an earlier attempt left done.
    pub fn with_retries<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut backoffs = (0..ATTEMPTS - 1).map(|failures| FIRST_BACKOFF * 2u32.pow(failures));
        loop {
            let fault = match attempt() {
                Err(fault) => fault,
                done => return done,
            };
            let wait = match (&fault, backoffs.next()) {
                (Fault::RateLimited(wait), Some(backoff)) if *wait <= LONGEST_WAIT => backoff.max(*wait),
                (Fault::Server(_) | Fault::NoAnswer(_), Some(backoff)) => backoff,
                _ => return Err(fault),
            };
            runner::log(&format!(
                "Trying again in {} s: {}",
                wait.as_secs(),
                cargo_zeroalloc::internal::printable(&fault.to_string())
            ));
            std::thread::sleep(wait);
        }
    }
}

/// A client that obeys `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and takes the token to no other address.
fn http_client() -> reqwest::Result<reqwest::Client> {
    // It fails only if an earlier client has installed it.
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds much faster than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()
}

/// What went wrong in the end, such as a proxy's refusal. octocrab's own message ends in a backtrace.
fn root_cause(error: octocrab::Error) -> String {
    let cause = anyhow::Error::new(error).root_cause().to_string();
    cause.lines().next().unwrap_or_default().to_owned()
}

impl Answer {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(&self.body)
            .map_err(|error| Fault::NoAnswer(format!("GitHub's answer cannot be read: {error}")))
    }

    /// The query of the link to the next page, if there is one.
    pub(super) fn next_query(&self) -> Option<String> {
        let next = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1.to_owned())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long a rate limit asks to wait, if this answer tells of one.
    ///
    /// <https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api>
    fn rate_limit_wait(&self, status: StatusCode, message: &str) -> Option<Duration> {
        let seconds = |name| self.header(name)?.parse().ok().map(Duration::from_secs);
        if let Some(wait) = seconds("retry-after") {
            return Some(wait);
        }
        if self.header("x-ratelimit-remaining") == Some("0")
            && let Some(reset) = seconds("x-ratelimit-reset")
        {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            return Some(reset.saturating_sub(now));
        }
        if status == StatusCode::TOO_MANY_REQUESTS || message.to_lowercase().contains("rate limit") {
            return Some(RATE_LIMIT_WAIT);
        }
        None
    }

    /// What this unsuccessful answer to the request `what` means.
    fn fault(&self, status: StatusCode, what: &str) -> Fault {
        #[derive(Default, Deserialize)]
        struct Said {
            message: String,
        }
        let Said { message } = serde_json::from_str(&self.body).unwrap_or_default();
        let wait = self.rate_limit_wait(status, &message);
        let said = format!("{what} answered {}: {message}", status.as_u16());
        match (status.as_u16(), wait) {
            (403 | 429, Some(wait)) => Fault::RateLimited(wait),
            (401 | 403, _) => Fault::Refused(said),
            (404 | 410, _) => Fault::NotFound(said),
            (500.., _) => Fault::Server(said),
            _ => Fault::Other(said),
        }
    }
}
