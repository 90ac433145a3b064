//! A stand-in for GitHub's git and LFS servers on the loopback interface. Its repositories are private.

use crate::server::TOKEN;
use crate::support::Project;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::io::{Cursor, Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use tiny_http::{Header, Request, Response, Server};

pub struct GitHost {
    pub url: String,
    server: Arc<Server>,
    /// The content of each LFS object that was downloaded.
    downloads: Arc<Mutex<Vec<String>>>,
}

impl GitHost {
    /// Serves the project's repository and those beside it, each under the name of its folder.
    pub fn start(project: &Project) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let host = Self { url: url.clone(), server: server.clone(), downloads: Arc::default() };
        let folder = project.root().parent().unwrap().to_owned();
        let service = Service { url, folder, downloads: host.downloads.clone() };
        std::thread::spawn(move || server.incoming_requests().for_each(|request| service.serve(request)));
        host
    }

    /// Runs git as actions/checkout does under `persist-credentials: false`: with a token that does not stay.
    #[track_caller]
    pub fn git(&self, clone: &Project, args: &[&str]) -> String {
        let header = format!("http.{}/.extraheader=AUTHORIZATION: {}", self.url, credentials());
        let instead_of_ssh = format!("url.{}/.insteadOf=git@127.0.0.1:", self.url);
        clone.git(&[&["-c", &header, "-c", &instead_of_ssh], args].concat())
    }

    /// A repository that has fetched one commit of `origin` with these flags, and has checked nothing out.
    pub fn fetch(&self, commit: &str, flags: &[&str]) -> Project {
        let clone = Project::empty();
        clone.git(&["init", "--quiet"]);
        clone.git(&["remote", "add", "origin", &format!("{}/origin", self.url)]);
        self.git(&clone, &[&["fetch", "--quiet", "--depth=1"], flags, &["origin", commit]].concat());
        clone
    }

    pub fn check_out(&self, commit: &str) -> Project {
        let clone = self.fetch(commit, &[]);
        self.git(&clone, &["checkout", "--quiet", "--detach", commit]);
        clone
    }

    pub fn take_downloads(&self) -> Vec<String> {
        std::mem::take(&mut self.downloads.lock().unwrap())
    }
}

impl Drop for GitHost {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn credentials() -> String {
    format!("basic {}", BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}")))
}

type Answer = Response<Cursor<Vec<u8>>>;

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).unwrap()
}

fn header_of(request: &Request, name: &'static str) -> String {
    let found = request.headers().iter().find(|header| header.field.equiv(name));
    found.map(|header| header.value.to_string()).unwrap_or_default()
}

struct Service {
    url: String,
    folder: PathBuf,
    downloads: Arc<Mutex<Vec<String>>>,
}

impl Service {
    fn serve(&self, mut request: Request) {
        let mut body = Vec::new();
        request.as_reader().read_to_end(&mut body).unwrap();
        let answer = if let Some(id) = request.url().strip_prefix("/signed/") {
            self.lfs_object(id)
        } else if header_of(&request, "authorization") != credentials() {
            Response::from_string("").with_status_code(401).with_header(header("www-authenticate", "Basic"))
        } else if request.url().ends_with("/info/lfs/objects/batch") {
            self.lfs_batch(&body)
        } else {
            self.git(&request, &body)
        };
        let _ = request.respond(answer);
    }

    /// git's own server, which is a CGI program.
    fn git(&self, request: &Request, body: &[u8]) -> Answer {
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(body).and_then(|()| input.rewind()).unwrap();
        let mut backend = Command::new("git");
        backend.args(["-c", "uploadpack.allowFilter", "-c", "uploadpack.allowAnySHA1InWant", "http-backend"]);
        backend.env("GIT_PROJECT_ROOT", &self.folder).env("GIT_HTTP_EXPORT_ALL", "1");
        backend
            .env("REQUEST_METHOD", request.method().as_str())
            .env("PATH_INFO", path)
            .env("QUERY_STRING", query);
        backend.env("CONTENT_TYPE", header_of(request, "content-type"));
        backend.env("HTTP_CONTENT_ENCODING", header_of(request, "content-encoding"));
        backend.env("GIT_PROTOCOL", header_of(request, "git-protocol"));
        let output = backend.stdin(input).output().unwrap().stdout;

        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let mut answer = Response::from_data(&output[end + 4..]);
        for (name, value) in
            str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "))
        {
            answer = match name {
                "Status" => answer.with_status_code(value[..3].parse::<u16>().unwrap()),
                _ => answer.with_header(header(name, value)),
            };
        }
        answer
    }

    /// <https://github.com/git-lfs/git-lfs/blob/main/docs/api/batch.md>
    fn lfs_batch(&self, body: &[u8]) -> Answer {
        let mut batch: Value = serde_json::from_slice(body).unwrap();
        for object in batch["objects"].as_array_mut().unwrap() {
            let address = format!("{}/signed/{}", self.url, object["oid"].as_str().unwrap());
            object["authenticated"] = true.into();
            object["actions"] = json!({ "download": { "href": address } });
        }
        Response::from_data(json!({ "objects": batch["objects"] }).to_string())
            .with_header(header("content-type", "application/vnd.git-lfs+json"))
    }

    fn lfs_object(&self, id: &str) -> Answer {
        let file = self.folder.join(format!("origin/.git/lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]));
        let Ok(content) = std::fs::read_to_string(file) else {
            return Response::from_string("").with_status_code(404);
        };
        self.downloads.lock().unwrap().push(content.clone());
        Response::from_string(content)
    }
}
