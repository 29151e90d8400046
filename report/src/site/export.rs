//! The site as static files.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::pages::{Query, Renderer};
use super::{Site, SiteError, sessions, source};

impl Site {
    /// Writes every page but the search into `folder`, with `index.html` as the first.
    pub fn export(&self, folder: &Path) -> Result<(), SiteError> {
        let absent = [self.absent_pages(), vec!["remarks", "explain"]].concat();
        let (renderer, remarks) = (Renderer::new(address, absent)?, self.remarks());
        fs::create_dir_all(folder)?;
        let write = |page: &str, subject: &str, data: &Value| -> Result<(), SiteError> {
            let html = renderer.render(page, data, remarks.clone())?;
            Ok(fs::write(folder.join(file_name(page, subject)), html)?)
        };
        for page in ["overview", "kernels", "sessions", "compare"] {
            if !self.absent_pages().contains(&page) {
                write(page, "", &self.data(page, "", &remarks)?)?;
            }
        }
        for file in remarks.own_files().filter(|file| remarks.has_source(file)) {
            write("source", file, &source(&remarks, file)?)?;
        }
        for session in sessions::find(&self.folder) {
            write("session", &session.name, &session.read())?;
            if let Ok(report) = session.report() {
                fs::write(folder.join(file_name("report", &session.name)), report)?;
            }
        }
        Ok(())
    }
}

fn address(page: &str, query: &Query) -> Option<String> {
    Some(file_name(page, query.values().find_map(Value::as_str).unwrap_or_default()))
}

fn file_name(page: &str, subject: &str) -> String {
    match (page, subject) {
        ("overview", _) => "index.html".to_owned(),
        (_, "") => format!("{page}.html"),
        _ => {
            let digest = Sha256::digest(subject);
            let short: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
            format!("{page}-{short}.html")
        }
    }
}
