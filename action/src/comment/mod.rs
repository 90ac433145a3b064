//! One comment for each key, edited in place.

mod body;

use crate::args::{Commenting, When};
use crate::context::{Context, redact};
use crate::github::{Comment, Fault, GitHub};
use crate::runner;
use crate::stamp::Stamp;
use anyhow::{Context as _, Result};
use cargo_zeroalloc::internal::{EntryReport, Report, Status, Verdict, judge};

/// The author of what a workflow's own token writes.
const WORKFLOW_AUTHOR: &str = "github-actions[bot]";

/// A pull request, the head that was measured, and the run that measured it.
pub struct Target {
    pub number: u64,
    pub head: String,
    pub run: u64,
}

/// How an attempt to comment ended.
enum Done {
    Written(Comment),
    NothingToSay,
    Outdated,
}

/// Creates or updates the comment.
///
/// A token that may not comment, as a fork's, and a locked thread cost only a warning.
pub fn keep_current(
    report: &Report,
    stamp: &Stamp,
    target: &Target,
    args: &Commenting,
    context: &Context,
) -> Result<()> {
    if args.comment == When::Never {
        return Ok(());
    }
    let is_news = |entry: &EntryReport| {
        entry.is_removed() || (entry.needs_attention() && entry.status != Status::Skipped)
    };
    let has_news = judge::verdict(report) != Verdict::Holds || report.entries.iter().any(is_news);
    let github = GitHub::new(context, args.http_timeout)?;
    let mut writer = Writer {
        github: &github,
        target,
        marker: body::marker(&args.key),
        body: redact(&body::render(report, stamp.file_links(context), &args.key, target)),
        may_start: args.comment == When::Always || has_news,
        unanswered: None,
    };
    match github.with_retries(|| writer.attempt()) {
        Ok(Done::Written(comment)) => runner::output("comment-url", &comment.html_url.unwrap_or_default())?,
        Ok(Done::NothingToSay) => runner::log("Nothing changed, so there is no comment."),
        Ok(Done::Outdated) => {
            runner::notice("no comment: the pull request has a newer commit than this run measured")
        }
        Err(Fault::Refused(reason)) if reason.contains("locked") => {
            runner::warning(&format!("no comment: the thread is locked ({reason})"))
        }
        Err(Fault::Refused(reason)) => runner::warning(&format!(
            "no comment: the token may not write one ({reason})\n\
             help: grant `pull-requests: write`; a fork's token is read-only, \
             and needs the `workflow_run` workflow"
        )),
        Err(fault) => return Err(fault).context("could not comment"),
    }
    Ok(())
}

/// The comment to write, and what earlier attempts to write it have left open.
struct Writer<'a> {
    github: &'a GitHub,
    target: &'a Target,
    marker: String,
    body: String,
    /// Whether to create a comment where there is none yet.
    may_start: bool,
    /// A request to create the comment that may still be carried out. No second one is then sent.
    unanswered: Option<String>,
}

impl Writer<'_> {
    /// One attempt. It lists the comments first, and so finds one that a failed attempt created after all.
    fn attempt(&mut self) -> Result<Done, Fault> {
        let existing = self.own_comment()?;
        if self.is_outdated(existing.as_ref())? {
            return Ok(Done::Outdated);
        }
        match (existing, &self.unanswered) {
            (Some(comment), _) => match self.github.update_comment(comment.id, &self.body) {
                // Someone has just deleted it, and the next attempt starts another.
                Err(Fault::NotFound(said)) => Err(Fault::Server(said)),
                other => other.map(Done::Written),
            },
            (None, _) if !self.may_start => Ok(Done::NothingToSay),
            (None, Some(said)) => Err(Fault::NoAnswer(said.clone())),
            (None, None) => {
                let created = self.github.create_comment(self.target.number, &self.body);
                if let Err(Fault::NoAnswer(said)) = &created {
                    self.unanswered = Some(said.clone());
                }
                created.map(Done::Written)
            }
        }
    }

    /// The comment for this key. Anyone can paste the marker, so the author must be this token's too.
    fn own_comment(&self) -> Result<Option<Comment>, Fault> {
        let mut marked = self.github.comments(self.target.number)?;
        marked.retain(|comment| {
            comment.body.as_ref().is_some_and(|body| body.lines().next() == Some(&self.marker))
        });
        if marked.is_empty() {
            return Ok(None);
        }
        let viewer =
            or_unknown(self.github.viewer())?.map_or(WORKFLOW_AUTHOR.to_owned(), |viewer| viewer.login);
        let is_viewer = |login: &str| login == viewer || login.strip_suffix("[bot]") == Some(&viewer);
        Ok(marked
            .into_iter()
            .find(|comment| comment.user.as_ref().is_some_and(|author| is_viewer(&author.login))))
    }

    /// Whether a newer commit than the measured one is being reported.
    ///
    /// The pull request's head decides. Where it cannot be read, the order of the runs does.
    fn is_outdated(&self, existing: Option<&Comment>) -> Result<bool, Fault> {
        Ok(match or_unknown(self.github.pull_request(self.target.number))? {
            Some(pull) => pull.head.sha != self.target.head,
            None => existing
                .and_then(|comment| body::run_of(comment.body.as_ref()?))
                .is_some_and(|run| run > self.target.run),
        })
    }
}

/// The answer, or nothing where the token may not ask or the server does not know.
fn or_unknown<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(Fault::Refused(_) | Fault::NotFound(_) | Fault::Other(_)) => Ok(None),
        other => other.map(Some),
    }
}
