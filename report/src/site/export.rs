//! The site as static files.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Query, Site, SiteError, render, sessions, source};

impl Site {
    /// Writes every page but the search into `folder`, with `index.html` as the first.
    pub fn export(&self, folder: &Path) -> Result<(), SiteError> {
        let templates = self.templates(|page, query: &Query| {
            let subject = query.values().find_map(Value::as_str).unwrap_or_default();
            (!["remarks", "explain"].contains(&page)).then(|| file_name(page, subject))
        })?;
        fs::create_dir_all(folder)?;
        let write = |page: &str, subject: &str, data: &Value| -> Result<(), SiteError> {
            Ok(fs::write(folder.join(file_name(page, subject)), render(&templates, page, data)?)?)
        };
        for page in ["overview", "kernels", "sessions"]
            .into_iter()
            .chain(self.baseline.as_ref().map(|_| "compare"))
        {
            write(page, "", &self.data(page, "")?)?;
        }
        let remarks = self.remarks()?;
        for file in remarks.own_files() {
            source(&remarks, file).map_or(Ok(()), |data| write("source", file, &data))?;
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
