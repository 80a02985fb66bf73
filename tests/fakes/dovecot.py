"""A real IMAP server on loopback, with a certificate from a temporary CA."""

import grp
import os
import pwd
import shutil

import trustme

from tests.fakes.servers import ServerProcess, find_program

USER = "kim@example.org"
PASSWORD = "mail-password-0123"
CONFIG_TEMPLATE = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot(ServerProcess):
    def initialize_data(self):
        self.executable = find_program("dovecot", "/usr/sbin")
        account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")  # Dovecot refuses uid 0.
        user = account.pw_name
        group = grp.getgrgid(account.pw_gid).gr_name
        self.directory.chmod(0o755)
        (self.directory / "mail").mkdir()
        shutil.chown(self.directory / "mail", user, group)
        certificate_authority = trustme.CA()
        self.ca_certificate_path = self.directory / "authority.pem"
        certificate_authority.cert_pem.write_to_path(self.ca_certificate_path)
        certificate_authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
            self.directory / "server.pem"
        )
        config = CONFIG_TEMPLATE.format(
            folder=self.directory, port=self.port, user=user, group=group, password=PASSWORD
        )
        (self.directory / "dovecot.conf").write_text(config)

    def build_command(self):
        return [self.executable, "-F", "-c", self.directory / "dovecot.conf"]

    @property
    def env(self):
        credentials = {"IMAP_USER": USER, "IMAP_PASSWORD": PASSWORD}
        return credentials | {"IMAP_HOST": f"localhost:{self.port}", "SSL_CERT_FILE": str(self.ca_certificate_path)}
