//! Requests that are under way. Their replies are passed on in the order of asking, so that the
//! search does not depend on which arrives first.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use warpsmith_endpoint::Endpoint;
use warpsmith_error::{EndpointError, Error};
use warpsmith_prompts::Prompt;
use warpsmith_session::{Completion, Event, Journal};

use crate::limits::{Limits, Stop};

const POLL: Duration = Duration::from_millis(50);

type Answer = Result<(Prompt, Completion), Error>;

/// Each request carries a `T` back to the caller.
pub(super) struct Requests<T>(VecDeque<(T, Receiver<Answer>)>);

impl<T> Requests<T> {
    pub(super) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Sends the first of `prompts` that is not too long. A reply is in the journal as soon as it arrives.
    pub(super) fn send(
        &mut self,
        tag: T,
        number: usize,
        prompts: Vec<Prompt>,
        endpoint: &Endpoint,
        journal: &Journal,
    ) {
        let (sender, receiver) = channel();
        let (endpoint, journal) = (endpoint.clone(), journal.clone());
        let ask = move || {
            let mut overflow = EndpointError::Overflow("it passes `--context-tokens`".into());
            for prompt in prompts {
                journal.write(Event::Prompt { number, prompt: prompt.clone() })?;
                match endpoint.complete(&prompt) {
                    Err(error @ EndpointError::Overflow(_)) => overflow = error,
                    other => {
                        let completion = other?;
                        journal.write(Event::Reply { number, completion: completion.clone() })?;
                        return Ok((prompt, completion));
                    }
                }
            }
            Err(overflow.into())
        };
        std::thread::spawn(move || drop(sender.send(ask())));
        self.0.push_back((tag, receiver));
    }

    /// For a reply that an earlier run received.
    pub(super) fn recall(&mut self, tag: T, prompt: Prompt, completion: Completion) {
        let (sender, receiver) = channel();
        let _ = sender.send(Ok((prompt, completion)));
        self.0.push_back((tag, receiver));
    }

    /// Waits for the oldest, if there is one.
    pub(super) fn next(&mut self, limits: &Limits<'_>) -> Result<Option<(T, Answer)>, Stop> {
        let Some((tag, receiver)) = self.0.pop_front() else { return Ok(None) };
        loop {
            limits.halt().map_or(Ok(()), Err)?;
            match receiver.recv_timeout(POLL) {
                Ok(answer) => return Ok(Some((tag, answer))),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Stop::Endpoint("a request was lost".into()));
                }
            }
        }
    }
}
