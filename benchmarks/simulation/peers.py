"""Runs one peer framework on an objective: peers.py NAME OBJECTIVE COMPANY_COUNT. All get the same two tools."""

import json
import os
import re
import sys
from urllib.parse import quote
from urllib.request import urlopen

MODEL_NAME = os.environ["LLM_MODEL"]


def web_search(query: str) -> str:
    """Search the web.

    Args:
        query: What to search for.
    """
    with urlopen(f"{os.environ['SERPAPI_BASE_URL']}/search?q={quote(query)}") as response:
        hits = json.load(response).get("organic_results", [])
    return "\n".join(f"{hit['title']} {hit['link']} {hit['snippet']}" for hit in hits)


def read_page(url: str) -> str:
    """Read a web page.

    Args:
        url: The page's address.
    """
    with urlopen(url) as response:
        return re.sub(r"<[^>]+>", " ", response.read().decode())


def run_langchain(objective: str) -> str:
    """Run LangChain's tool-calling agent, with the tool calls of a turn in parallel."""
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    return invoke_agent(create_agent(ChatOpenAI(model=MODEL_NAME), [web_search, read_page]), objective)


def run_deepagents(objective: str) -> str:
    """Run Deep Agents, with one concurrent subagent for each company."""
    from deepagents import create_deep_agent
    from langchain_openai import ChatOpenAI

    return invoke_agent(create_deep_agent(ChatOpenAI(model=MODEL_NAME), [web_search, read_page]), objective)


def invoke_agent(agent, objective: str) -> str:
    return agent.invoke({"messages": [("user", objective)]}, {"max_concurrency": 64})["messages"][-1].text


def run_smolagents(objective: str) -> str:
    """Run the smolagents tool-calling agent, with the tool calls of a turn in parallel."""
    from smolagents import OpenAIServerModel, ToolCallingAgent, tool

    model = OpenAIServerModel(MODEL_NAME, api_base=os.environ["OPENAI_BASE_URL"])
    tools = [tool(web_search), tool(read_page)]
    return str(ToolCallingAgent(tools, model, verbosity_level=0, max_tool_threads=64).run(objective))


def run_classic(objective: str) -> str:
    """Run LangChain's BabyAGI. It has no stop condition or report, so it gets the task count, and its log is scored."""
    from langchain.agents import AgentExecutor, create_tool_calling_agent
    from langchain.agents.agent import RunnableMultiActionAgent
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.tools import tool
    from langchain_core.vectorstores import InMemoryVectorStore
    from langchain_experimental.autonomous_agents import BabyAGI
    from langchain_openai import ChatOpenAI, OpenAIEmbeddings

    llm = ChatOpenAI(model=MODEL_NAME)
    tools = [tool(web_search), tool(read_page)]
    prompt = ChatPromptTemplate(
        [
            ("system", "Do one task for this objective: {objective} Tasks already done: {context}"),
            ("user", "{task}"),
            ("placeholder", "{agent_scratchpad}"),
        ]
    )
    agent = RunnableMultiActionAgent(runnable=create_tool_calling_agent(llm, tools, prompt), return_keys_arg=["output"])
    executor = AgentExecutor(agent=agent, tools=tools)
    store = InMemoryVectorStore(OpenAIEmbeddings(check_embedding_ctx_length=False))
    loop = BabyAGI.from_llm(llm, store, task_execution_chain=executor, max_iterations=int(sys.argv[3]) + 1)
    loop.invoke({"objective": objective, "first_task": "Develop a task list"})
    return ""


if __name__ == "__main__":
    print(globals()[f"run_{sys.argv[1]}"](sys.argv[2]))
