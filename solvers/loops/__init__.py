"""Compiled pieces that SMO, the polish of QP answers and the certificate share."""
