"""The application that test_celery.py runs. Tasks report by making files in the working directory."""
import os
import pathlib
import time

from celery import Celery

app = Celery(broker=os.environ.get("TEST_CELERY_URL"))
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1, broker_transport_options={"confirm_publish": True})


def report(name, text=""):
    draft = pathlib.Path(f"{os.getpid()}.draft")
    draft.write_text(text)
    draft.rename(name)


@app.task(name="plain")
def plain(name):
    report(f"{name}.done", str(time.time()))


@app.task(name="flaky", bind=True)
def flaky(self, name):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    report(f"{name}.done", str(self.request.retries))


@app.task(name="stuck", bind=True)
def stuck(self, name):
    """Hangs in the first worker that tries it."""
    if not self.request.delivery_info["redelivered"]:
        report(f"{name}.started")
        time.sleep(3600)
    report(f"{name}.done")
