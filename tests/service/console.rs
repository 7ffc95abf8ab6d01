//! The web console: its files here, and its behaviour in `tests/browser`.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::support::Site;
use crate::support::CHECKOUT;

#[test]
fn every_file_is_served_under_a_strict_policy() {
    let site = Site::sqlite();
    let server = site.serve();
    let files = fs::read_dir(Path::new(CHECKOUT).join("host/console")).unwrap();
    for file in files.map(|it| it.unwrap().path()) {
        let name = file.file_name().unwrap().to_str().unwrap();
        let (path, media_type) = match name.rsplit('.').next().unwrap() {
            "html" => ("/".into(), "text/html"),
            "js" => (format!("/console/{name}"), "text/javascript"),
            "css" => (format!("/console/{name}"), "text/css"),
            "svg" => (format!("/console/{name}"), "image/svg+xml"),
            _ => continue,
        };
        let reply = server.get("", &path);
        let header = |name| reply.headers[name].to_str().unwrap();
        assert!(reply.text == fs::read_to_string(&file).unwrap(), "{name}: {}", reply.status);
        assert!(header("content-type").starts_with(media_type), "{name}");
        assert_eq!(header("x-content-type-options"), "nosniff");
        let policy = header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'"), "{policy}");
    }
    server.get("", "/console/..%2FCargo.toml").assert_problem(404, "no such file");
}

#[test]
#[ignore = "needs Chromium and Node: run .ci/browser"]
fn it_works_in_a_browser() {
    let site = Site::sqlite();
    let (token, server) = (site.tenant("acme"), site.serve());
    let mut node = Command::new("node");
    node.arg("console.test.js").current_dir(Path::new(CHECKOUT).join("tests/browser"));
    node.env("SERVICE_URL", &server.url).env("ADMIN_TOKEN", token).env("HOME", &site.scratch.home);
    let output = node.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{said}");
}
