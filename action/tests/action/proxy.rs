//! `comment` behind a proxy, which is a mock on the loopback interface.

use crate::job::{Job, pull_request};
use crate::server::{GitHub, TOKEN};
use crate::support::{Project, assert_has};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

/// Starts a proxy that refuses every request for its credentials. Returns its URL, and the head of each request.
fn refusing_proxy() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://user:wrong@{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    let refuse = move |mut client: TcpStream| {
        let lines = BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        sender.send(Vec::from_iter(lines).join("\n")).unwrap();
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n").unwrap();
    };
    std::thread::spawn(move || listener.incoming().map(Result::unwrap).for_each(refuse));
    (url, requests)
}

fn comment<'a>(project: &'a Project, github: &GitHub) -> Job<'a> {
    let entry = json!({ "name": "step", "status": "error", "message": "it does not compile" });
    project.write("report.json", json!({ "schema": 1, "entries": [entry] }).to_string());
    Job::new(project, github, pull_request("0", "1"), &["comment", "--report=report.json"])
}

#[test]
fn an_api_that_only_the_proxy_reaches_gets_the_comment() {
    let (project, github) = (Project::empty(), GitHub::start("1"));
    // The API's own address refuses everything. The stand-in takes requests for any address, as a proxy does.
    let (unreachable, direct_requests) = refusing_proxy();
    let api = github.api_url().replace(&github.url, &unreachable.replace("user:wrong@", ""));
    comment(&project, &github).env("GITHUB_API_URL", api).env("http_proxy", &github.url).exits(0);
    assert_has(&github.only_comment(), &["it does not compile"]);
    assert_eq!(direct_requests.try_iter().count(), 0);
}

#[test]
fn no_proxy_exempts_the_api() {
    let (project, github, (proxy, requests)) = (Project::empty(), GitHub::start("1"), refusing_proxy());
    comment(&project, &github).env("HTTP_PROXY", proxy).env("NO_PROXY", "127.0.0.1").exits(0);
    assert_eq!((github.count("POST /issues"), requests.try_iter().count()), (1, 0));
}

#[test]
#[ignore = "it waits out every retry, so action/checks/run runs this"]
fn https_asks_for_a_tunnel_without_the_token_and_a_refusal_is_named() {
    let (project, github, (proxy, requests)) = (Project::empty(), GitHub::start("1"), refusing_proxy());
    let job = comment(&project, &github).env("GITHUB_API_URL", github.api_url().replace("http:", "https:"));
    job.env("HTTPS_PROXY", proxy).exits(2).says("error", "proxy authorization required");
    let request = requests.try_recv().unwrap();
    // The last is `user:wrong` in Base64.
    assert_has(&request, &[&github.url.replace("http://", "CONNECT "), "Basic dXNlcjp3cm9uZw=="]);
    assert!(!request.contains(TOKEN));
}
