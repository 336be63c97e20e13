"""The application: prediction, the page and the API's description."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jinja2
from fastapi import FastAPI, HTTPException, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from fewfit.errors import FewfitError, InputError
from fewfit.hardware import one_blas_thread
from fewfit.images.decode import thumbnail
from fewfit.images.names import class_name
from fewfit.images.sources import content_hash
from fewfit.report.model_pictures import data_address
from fewfit.runtime.predictor import Predictor
from fewfit.web import answers, browsing, outputs
from fewfit.web import labelling as editing
from fewfit.web.answers import Details, Labelled, Predictions, State
from fewfit.web.guard import MAX_UPLOAD_BYTES, Guard
from fewfit.web.labels import ConflictError
from fewfit.web.serving import Workers
from fewfit.web.session import LabellingSession, NotYetError

MAX_FILES = 256
_HERE = Path(__file__).parent
# Stated, since Windows' registry may call a script plain text, which browsers then refuse to run.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_STATIC = {path.name: path for path in (_HERE / "static").iterdir() if path.suffix in _MEDIA_TYPES}
_STATUSES = ((ConflictError, 409), (NotYetError, 503), (InputError, 400), (Exception, 500))


def build_app(
    name: str, opened: Predictor | None, labelling: LabellingSession | None, token: str | None
) -> FastAPI:
    workers = Workers()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with one_blas_thread(), closing(workers):
            if labelling:
                labelling.start()
            yield
            if labelling:
                labelling.close()

    app = FastAPI(
        title="fewfit",
        version=version("fewfit"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load scripts from other sites
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(FewfitError, _explained)
    app.add_exception_handler(OSError, _explained)

    @app.post("/predict")
    async def predict(files: list[UploadFile], details: bool = False) -> Predictions:
        """Label images, sent as the multipart field `files`. One answer for each, in order."""
        if len(files) > MAX_FILES:
            raise HTTPException(413, f"Send at most {MAX_FILES} files in one request.")
        model = labelling.models.model if labelling else opened
        if model is None:
            assert labelling
            model = await run_in_threadpool(labelling.models.refit)
        jobs = workers.submit([partial(_answer, model, labelling, details, file) for file in files])
        return Predictions(predictions=await asyncio.gather(*map(asyncio.wrap_future, jobs)))

    def last_state() -> State:
        return answers.state(name, labelling.models.model if labelling else opened, labelling)

    @app.get("/state")
    def state() -> State:
        """The classes, the estimated accuracy, and how far labelling has come."""
        if labelling:
            labelling.questions.standing(labelling.learner.guesses)
        return last_state()

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_HERE / "page.html", media_type="text/html")

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> FileResponse:
        if not (path := _STATIC.get(name)):
            raise HTTPException(404, "There is no such file.")
        return FileResponse(path, 200, {"Cache-Control": "no-cache"}, _MEDIA_TYPES[path.suffix])

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> HTMLResponse:
        template = jinja2.Template((_HERE / "docs.html").read_text("utf-8"), autoescape=True)
        limits = {"max_files": MAX_FILES, "max_mb": MAX_UPLOAD_BYTES // 10**6}
        return HTMLResponse(template.render(api=app.openapi(), base=request.base_url, **limits))

    if labelling:
        app.include_router(browsing.routes(labelling))
        app.include_router(editing.routes(labelling, last_state))
        app.include_router(outputs.routes(labelling, state))
    return app


def _answer(
    model: Predictor,
    labelling: LabellingSession | None,
    details: bool,
    file: UploadFile,
    alone: bool,
) -> Labelled:
    data = file.file.read()  # on the worker, so that waiting uploads stay in their spool files
    prediction = model.label_one(data, alone=alone)  # an upload leaves nothing in the cache
    answer = answers.labelled(model, file.filename or "", prediction)
    if details and prediction.label is not None:
        digest = content_hash(data)
        picture = thumbnail(data, browsing.PICTURE_SIDE, model.preprocessing.value_range)
        answer.details = Details(
            id=digest,
            picture=data_address(picture),
            given=labelling.labels.now.labels.get(digest) if labelling else None,
            neighbours=answers.neighbours(model, labelling, prediction),
        )
    return answer


def _explained(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    return JSONResponse({"detail": class_name(error)}, status)
