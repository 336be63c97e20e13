"""The application: prediction, the page and the API's description."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jinja2
from fastapi import FastAPI, HTTPException, Request, UploadFile
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from fewfit.errors import FewfitError, InputError
from fewfit.hardware import one_blas_thread
from fewfit.images.decode import thumbnail
from fewfit.images.names import class_name
from fewfit.images.sources import content_hash
from fewfit.report.model_pictures import data_address
from fewfit.runtime.predictor import Predictor
from fewfit.web import answers
from fewfit.web.answers import Details, Labelled, Predictions, State
from fewfit.web.guard import MAX_UPLOAD_BYTES, Guard
from fewfit.web.labelling import PICTURE_SIDE, routes
from fewfit.web.serving import Workers, label_one
from fewfit.web.session import Labelling

MAX_FILES = 256
_HERE = Path(__file__).parent


def build_app(
    name: str, opened: Predictor, labelling: Labelling | None, token: str | None
) -> FastAPI:
    workers = Workers()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with one_blas_thread(), closing(workers):
            yield
            if labelling:
                labelling.unlabelled.close()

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
    app.mount("/static", StaticFiles(directory=_HERE / "static"))

    @app.post("/predict")
    async def predict(files: list[UploadFile], details: bool = False) -> Predictions:
        """Label images, sent as the multipart field `files`. One answer for each, in order."""
        if len(files) > MAX_FILES:
            raise HTTPException(413, f"Send at most {MAX_FILES} files in one request.")
        model = labelling.model if labelling else opened
        jobs = workers.submit([partial(_answer, model, labelling, details, file) for file in files])
        return Predictions(predictions=await asyncio.gather(*map(asyncio.wrap_future, jobs)))

    @app.get("/state")
    def state() -> State:
        """The classes, the estimated accuracy, and how far labelling has come."""
        return answers.state(name, labelling.model if labelling else opened, labelling)

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_HERE / "page.html")

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> HTMLResponse:
        template = jinja2.Template((_HERE / "docs.html").read_text("utf-8"), autoescape=True)
        limits = {"max_files": MAX_FILES, "max_mb": MAX_UPLOAD_BYTES // 10**6}
        return HTMLResponse(template.render(api=app.openapi(), base=request.base_url, **limits))

    if labelling:
        app.include_router(routes(name, labelling))
    return app


def _answer(
    model: Predictor, labelling: Labelling | None, details: bool, file: UploadFile, alone: bool
) -> Labelled:
    data = file.file.read()  # on the worker, so that waiting uploads stay in their spool files
    prediction = label_one(model, data, alone)
    answer = answers.labelled(model, file.filename or "", prediction)
    if details and prediction.label is not None:
        digest = content_hash(data)
        answer.details = Details(
            id=digest,
            picture=data_address(thumbnail(data, PICTURE_SIDE, model.preprocessing.value_range)),
            given=labelling.labels.get(digest) if labelling else None,
            neighbours=answers.neighbours(model, labelling, [prediction])[0],
        )
    return answer


def _explained(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse(
        {"detail": class_name(error)}, 400 if isinstance(error, InputError) else 500
    )
