"""The certificates that the settings name."""

import ssl

from modstream_worker.settings import Certificates, SettingsError


def load_certificates(settings: Certificates, section: str) -> ssl.SSLContext:
    """Refuses a file that is not PEM, and a key that is encrypted or not the certificate's."""
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError as error:
        raise SettingsError(
            f"MODSTREAM_{section}__*: unusable certificate or key: {error}"
        ) from None
    return context


def certificate_error(error: BaseException | None) -> str | None:
    """Why a server's certificate was refused, if that is what led to a client's error."""
    if error is None:
        return None
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message
    return certificate_error(error.__cause__ or error.__context__)
