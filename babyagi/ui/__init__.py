"""User interfaces: terminal, log and notebook views of a run, chat front ends, and the HTML report."""
