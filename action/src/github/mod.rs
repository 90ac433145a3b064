//! The few requests that the Action makes. Its types are lenient: one deleted user must not cost a page.

mod transport;

pub use transport::{Fault, GitHub};

use crate::context::PullRequest;
use http::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MOST_PAGES: usize = 200;

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<User>,
    pub html_url: Option<String>,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Serialize)]
struct Body<'a> {
    body: &'a str,
}

impl GitHub {
    pub fn comments(&self, pull_request: u64) -> Result<Vec<Comment>, Fault> {
        self.all_pages(&self.route(&format!("issues/{pull_request}/comments")), &[])
    }

    pub fn create_comment(&self, pull_request: u64, body: &str) -> Result<Comment, Fault> {
        let route = self.route(&format!("issues/{pull_request}/comments"));
        self.send(Method::POST, &route, Some(&Body { body }))?.parse()
    }

    /// Replaces a comment's text. octocrab's own method sends a POST, which the API's description lacks.
    pub fn update_comment(&self, id: u64, body: &str) -> Result<Comment, Fault> {
        self.send(Method::PATCH, &self.route(&format!("issues/comments/{id}")), Some(&Body { body }))?.parse()
    }

    pub fn pull_request(&self, number: u64) -> Result<PullRequest, Fault> {
        self.get(&self.route(&format!("pulls/{number}")))?.parse()
    }

    pub fn open_pull_requests(&self, owner: &str, branch: &str) -> Result<Vec<PullRequest>, Fault> {
        self.all_pages(&self.route("pulls"), &[("head", &format!("{owner}:{branch}")), ("state", "open")])
    }

    /// Whose comments the token writes. `GET /user` is refused to a workflow's token, and this is not.
    pub fn viewer(&self) -> Result<User, Fault> {
        #[derive(Serialize)]
        struct Query {
            query: &'static str,
        }
        #[derive(Deserialize)]
        struct Answer {
            data: Data,
        }
        #[derive(Deserialize)]
        struct Data {
            viewer: User,
        }
        let answer =
            self.send(Method::POST, &self.graphql_route(), Some(&Query { query: "{viewer{login}}" }))?;
        answer
            .parse()
            .map(|answer: Answer| answer.data.viewer)
            .map_err(|_| Fault::Refused("no viewer".to_owned()))
    }

    /// The items on every page. Only the query of a `next` link is followed, so the token goes nowhere else.
    fn all_pages<T: DeserializeOwned>(
        &self,
        route: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Vec<T>, Fault> {
        let mut query =
            serde_urlencoded::to_string([parameters, &[("per_page", "100")]].concat()).unwrap_or_default();
        let mut items = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = self.get(&format!("{route}?{query}"))?;
            items.extend(page.parse::<Vec<T>>()?);
            match page.next_query() {
                Some(next) => query = next,
                None => return Ok(items),
            }
        }
        Err(Fault::Other(format!("{route} has more than {MOST_PAGES} pages")))
    }
}
