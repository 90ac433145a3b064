//! A stand-in for GitHub's API on the loopback interface. It enforces methods, paging, authors and the size
//! limit.

use serde_json::{Value, json};
use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};
use tiny_http::{Header, Request, Response};

pub const TOKEN: &str = "ghs_StandInToken0123456789";
pub const BOT: &str = "github-actions[bot]";
/// As on Enterprise Server.
const PREFIX: &str = "/api/v3";

pub struct Comment {
    pub id: u64,
    /// Unset for a deleted user.
    pub author: Option<&'static str>,
    pub body: String,
}

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status, message and headers, and does nothing.
    Refuse(u16, &'static str, Vec<(&'static str, String)>),
    /// Does the work, and answers 502.
    FailAfterwards,
    /// Never answers. It does the work if the flag is set.
    Hang(bool),
    /// Someone deletes every comment first.
    Delete,
}

#[derive(Default)]
pub struct State {
    pub comments: Vec<Comment>,
    pub head: String,
    pub viewer: &'static str,
    /// By the start of `METHOD /path`, for the next requests that match.
    pub faults: BTreeMap<&'static str, VecDeque<Fault>>,
    /// `METHOD /path`, without the prefix and the repository.
    pub requests: Vec<String>,
    /// Served to anyone, by path.
    pub files: BTreeMap<String, Vec<u8>>,
    unanswered: Vec<Request>,
}

pub struct GitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
}

impl GitHub {
    /// It has pull request 7 of `acme/sim`, from the branch `topic` of the fork `guest/sim`.
    pub fn start(head: &str) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { head: head.to_owned(), viewer: BOT, ..State::default() }));
        let github = Self {
            url: format!("http://{}", server.server_addr()),
            state: state.clone(),
            server: server.clone(),
        };
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| state.lock().unwrap().serve(request))
        });
        github
    }

    pub fn api_url(&self) -> String {
        format!("{}{PREFIX}", self.url)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn inject(&self, request: &'static str, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.insert(request, faults.into_iter().collect());
    }

    pub fn count(&self, start: &str) -> usize {
        self.state().requests.iter().filter(|request| request.starts_with(start)).count()
    }

    /// The one comment that the token's user has.
    #[track_caller]
    pub fn only_comment(&self) -> String {
        let state = self.state();
        let own: Vec<_> =
            state.comments.iter().filter(|comment| comment.author == Some(state.viewer)).collect();
        assert_eq!(own.len(), 1, "{:#?}", state.requests);
        own[0].body.clone()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

type Answer = (u16, Value, Vec<(&'static str, String)>);

fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "message": message }), Vec::new())
}

impl State {
    fn serve(&mut self, mut request: Request) {
        if let Some(file) = self.files.get(request.url()) {
            return request.respond(Response::from_data(file.clone())).unwrap();
        }
        let mut text = String::new();
        request.as_reader().read_to_string(&mut text).unwrap();
        let (method, url, body) = (
            request.method().to_string(),
            // A request to a proxy names the whole URL.
            request.url().parse::<http::Uri>().unwrap().path_and_query().unwrap().to_string(),
            serde_json::from_str(&text).unwrap_or(Value::Null),
        );
        if let Some(log) = std::env::var_os("REQUEST_LOG")
            && url.starts_with(PREFIX)
        {
            let line = format!("{}\n", json!({ "method": method, "url": url[PREFIX.len()..], "body": body }));
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(log)
                .unwrap()
                .write_all(line.as_bytes())
                .unwrap();
        }
        let header = |name| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.to_string())
        };
        let is_known =
            header("authorization") == Some(format!("Bearer {TOKEN}")) && header("user-agent").is_some();
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let line =
            format!("{method} {}", path.strip_prefix(&format!("{PREFIX}/repos/acme/sim")).unwrap_or(path));
        self.requests.push(line.clone());

        let fault = self
            .faults
            .iter_mut()
            .find(|(start, _)| line.starts_with(**start))
            .and_then(|(_, faults)| faults.pop_front());
        if matches!(fault, Some(Fault::Delete)) {
            self.comments.clear();
        }
        let mut work = || self.answer(&line, &serde_urlencoded::from_str(query).unwrap(), &body);
        let (status, value, headers) = match fault {
            _ if !is_known => refusal(401, "Bad credentials"),
            None | Some(Fault::Delete) => work(),
            Some(Fault::Refuse(status, message, headers)) => (status, json!({ "message": message }), headers),
            Some(Fault::FailAfterwards) => (work(), refusal(502, "Bad Gateway")).1,
            Some(Fault::Hang(works)) => {
                works.then(work);
                return self.unanswered.push(request);
            }
        };
        let mut response = Response::from_string(value.to_string()).with_status_code(status);
        headers
            .into_iter()
            .for_each(|(name, value)| response.add_header(Header::from_bytes(name, value).unwrap()));
        request.respond(response).unwrap();
    }

    fn answer(&mut self, line: &str, query: &BTreeMap<String, String>, body: &Value) -> Answer {
        let text = body["body"].as_str().unwrap_or_default().to_owned();
        if text.chars().count() > 65_536 {
            return refusal(422, "Validation Failed");
        }
        let head = json!({ "sha": self.head, "ref": "topic", "repo": { "full_name": "guest/sim" } });
        let pull = json!({ "number": 7, "head": head });
        let edited = line
            .strip_prefix("PATCH /issues/comments/")
            .and_then(|id| self.comments.iter().position(|comment| comment.id.to_string() == id));
        let (status, value) = match (line, edited) {
            ("GET /issues/7/comments", _) => return self.page(query),
            ("GET /pulls/7", _) => (200, pull),
            ("GET /pulls", _) => {
                (200, if query["head"] == "guest:topic" { json!([pull]) } else { json!([]) })
            }
            ("POST /api/graphql", _) => (200, json!({ "data": { "viewer": { "login": self.viewer } } })),
            ("POST /issues/7/comments", _) => {
                self.comments.push(Comment {
                    id: 9000 + self.requests.len() as u64,
                    author: Some(self.viewer),
                    body: text,
                });
                (201, describe(self.comments.last().unwrap()))
            }
            (_, Some(index)) => {
                self.comments[index].body = text;
                (200, describe(&self.comments[index]))
            }
            _ => return refusal(404, "Not Found"),
        };
        (status, value, Vec::new())
    }

    fn page(&self, query: &BTreeMap<String, String>) -> Answer {
        let number =
            |name: &str, usual| query.get(name).map_or(usual, |value| value.parse::<usize>().unwrap());
        let (page, size) = (number("page", 1), number("per_page", 30).min(100));
        let link = |page, relation| {
            format!(
                "<http://127.0.0.1:1/repositories/1/issues/7/comments?per_page={size}&page={page}>; rel=\"{relation}\""
            )
        };
        let links = [
            (page > 1).then(|| link(page - 1, "prev")),
            (page * size < self.comments.len()).then(|| link(page + 1, "next")),
        ];
        let links = links.into_iter().flatten().reduce(|prev, next| format!("{prev}, {next}"));
        let comments = self.comments.iter().skip((page - 1) * size).take(size).map(describe).collect();
        (200, comments, Vec::from_iter(links.map(|links| ("link", links))))
    }
}

fn describe(Comment { id, author, body }: &Comment) -> Value {
    let user = author.map(|login| json!({ "login": login, "gravatar_id": null }));
    let url = format!("https://ghe.example/acme/sim/pull/7#issuecomment-{id}");
    json!({ "id": id, "body": body, "user": user, "html_url": url })
}
